//! The variables that an expression names.

use hcl_edit::expr::{Expression, ForExpr, FuncCall, TraversalOperator};
use hcl_edit::template::ForTemplateExpr;
use hcl_edit::visit::{Visit, visit_expr};
use hcl_edit::{Decorated, Ident};

/// Each free variable with its leading attribute names, such as `["local", "a"]`, in the order
/// written. `local["a"]` counts as `local.a`.
pub(crate) fn references(expression: &Expression) -> Vec<Vec<String>> {
    let mut finder = Finder::default();
    finder.visit_expr(expression);
    finder.found
}

#[derive(Default)]
struct Finder {
    bound: Vec<String>,
    found: Vec<Vec<String>>,
}

impl Finder {
    fn note(&mut self, root: &str, steps: &[Decorated<TraversalOperator>]) {
        if self.bound.iter().any(|name| name == root) {
            return;
        }
        let attributes = steps.iter().map_while(|step| match step.value() {
            TraversalOperator::GetAttr(name) => Some(name.as_str()),
            TraversalOperator::Index(key) => key.as_str(),
            _ => None,
        });
        let path = std::iter::once(root).chain(attributes);
        self.found.push(path.map(str::to_owned).collect());
    }

    fn binding(
        &mut self,
        key: Option<&Decorated<Ident>>,
        item: &Decorated<Ident>,
        visit: impl FnOnce(&mut Self),
    ) {
        let outer = self.bound.len();
        let names = key.into_iter().chain([item]);
        self.bound
            .extend(names.map(|name| name.as_str().to_owned()));
        visit(self);
        self.bound.truncate(outer);
    }
}

impl Visit for Finder {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Variable(root) => self.note(root.as_str(), &[]),
            Expression::Traversal(traversal) => {
                match &traversal.expr {
                    Expression::Variable(root) => self.note(root.as_str(), &traversal.operators),
                    start => self.visit_expr(start),
                }
                for step in &traversal.operators {
                    self.visit_traversal_operator(step);
                }
            }
            _ => visit_expr(self, expression),
        }
    }

    fn visit_func_call(&mut self, call: &FuncCall) {
        // The second argument of `convert` is a type.
        let is_convert = call.name.name.as_str() == "convert";
        for argument in call
            .args
            .iter()
            .take(if is_convert { 1 } else { usize::MAX })
        {
            self.visit_expr(argument);
        }
    }

    fn visit_for_expr(&mut self, repeat: &ForExpr) {
        let head = &repeat.intro;
        self.visit_expr(&head.collection_expr);
        self.binding(head.key_var.as_ref(), &head.value_var, |finder| {
            let filter = repeat.cond.as_ref().map(|filter| &filter.expr);
            for part in repeat
                .key_expr
                .iter()
                .chain([&repeat.value_expr])
                .chain(filter)
            {
                finder.visit_expr(part);
            }
        });
    }

    fn visit_for_template_expr(&mut self, repeat: &ForTemplateExpr) {
        self.visit_expr(&repeat.collection_expr);
        self.binding(repeat.key_var.as_ref(), &repeat.value_var, |finder| {
            finder.visit_template(&repeat.template);
        });
    }
}
