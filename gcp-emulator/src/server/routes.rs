//! The table of API methods. Google's paths end in `{name}:verb`, which axum's router cannot match.

use std::fmt;

use axum::http::Method;
use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;

use super::{ApiError, Call, Reply};

/// The values of a path's `{placeholders}`, by name.
pub(super) type PathParameters = Vec<(String, String)>;

pub(crate) struct Route {
    pub(crate) name: &'static str,
    pub(crate) starts_operation: bool,
    verb: String,
    template: String,
    handler: Box<dyn Fn(Call) -> BoxFuture<'static, Reply> + Send + Sync>,
}

impl Route {
    pub(super) async fn run(&self, call: Call) -> Reply {
        if call.query("fields").is_some() {
            return Err(ApiError::unimplemented("the parameter 'fields'"));
        }
        (self.handler)(call).await
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Routes(Vec<Route>);

impl Routes {
    /// Registers the method `name` under a request line such as `GET /v1/things/{thing}`.
    pub(crate) fn add<F>(
        &mut self,
        name: &'static str,
        line: &str,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Reply> + Send + 'static,
    {
        let (verb, template) = line.split_once(' ').unwrap_or_default();
        self.0.push(Route {
            name,
            starts_operation: false,
            verb: verb.to_owned(),
            template: template.to_owned(),
            handler: Box::new(move |call| Box::pin(handler(call))),
        });
    }

    /// Registers a method that starts an operation, which faults can fail or stall.
    pub(crate) fn add_operation<F>(
        &mut self,
        name: &'static str,
        line: &str,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Reply> + Send + 'static,
    {
        self.add(name, line, handler);
        if let Some(route) = self.0.last_mut() {
            route.starts_operation = true;
        }
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Route> {
        self.0.iter().find(|route| route.name == name)
    }

    pub(super) fn find(&self, verb: &Method, path: &str) -> Option<(&Route, PathParameters)> {
        self.0
            .iter()
            .filter(|route| route.verb == verb.as_str())
            .find_map(|route| Some((route, match_path(&route.template, path)?)))
    }
}

fn match_path(template: &str, path: &str) -> Option<PathParameters> {
    let mut segments = path.split('/');
    let mut parameters = Vec::new();
    for expected in template.split('/') {
        let segment = segments.next()?;
        let placeholder = expected
            .strip_prefix('{')
            .and_then(|rest| rest.split_once('}'));
        match placeholder {
            Some((name, suffix)) => {
                let value = segment.strip_suffix(suffix)?;
                // A domain-scoped project id is the only name with a colon in it.
                if value.is_empty() || (value.contains(':') && name != "project") {
                    return None;
                }
                let value = percent_decode_str(value).decode_utf8_lossy();
                parameters.push((name.to_owned(), value.into_owned()));
            }
            None if segment == expected => {}
            None => return None,
        }
    }
    segments.next().is_none().then_some(parameters)
}

#[cfg(test)]
mod tests {
    use super::match_path;

    #[test]
    fn a_custom_verb_is_not_part_of_the_name() {
        let pool = vec![("pool".to_owned(), "a b".to_owned())];
        assert_eq!(match_path("/{pool}:setSize", "/a%20b:setSize"), Some(pool));
        assert_eq!(match_path("/{pool}", "/a:setSize"), None);
        assert_eq!(match_path("/{pool}:setSize", "/a"), None);
    }

    #[test]
    fn the_whole_path_must_match() {
        assert_eq!(match_path("/pools/{pool}", "/pools/a/b"), None);
        assert_eq!(match_path("/pools/{pool}", "/pools/"), None);
    }
}
