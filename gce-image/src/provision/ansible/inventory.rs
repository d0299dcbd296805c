//! The inventory that names the guest.

use std::io::Write;
use std::path::PathBuf;

use gcp_types::{Diagnostics, InvalidValue, Result};
use tempfile::TempPath;

use super::Ansible;
use crate::StepContext;
use crate::provision::local::process::{Scratch, unwritable};

pub(in crate::provision) const NOT_GENERATED: &str =
    "it does not go with inventory_file, which replaces the generated inventory";
const HOST_LINE: &str =
    "{{.HostAlias}} ansible_host={{.Host}} ansible_user={{.User}} ansible_port={{.Port}}";
const PLACEHOLDERS: [&str; 5] = [".HostAlias", ".Host", ".User", ".Port", ".ID"];

impl Ansible {
    /// The inventory's path, and what removes it when dropped.
    pub(super) fn inventory(
        &self,
        port: u16,
        scratch: &Scratch,
        context: &StepContext,
    ) -> Result<(PathBuf, Option<TempPath>)> {
        if let Some(path) = &self.inventory_file {
            return Ok((self.surroundings.locate(path)?, None));
        }
        let user = self
            .user
            .as_deref()
            .unwrap_or(context.target().login().user());
        let (port, vm) = (port.to_string(), context.vm().name());
        let host = self.host_line([&self.host_alias, "127.0.0.1", user, &port, vm.as_str()])?;
        let groups = self.groups.iter().map(|name| format!("[{name}]\n{host}\n"));
        let empty = self.empty_groups.iter().map(|name| format!("[{name}]\n"));
        let text = format!("{host}\n{}", String::from_iter(groups.chain(empty)));

        // Ansible reads the variables that lie beside an inventory, so its folder is not shared.
        let folder = match &self.inventory_directory {
            Some(folder) => self.surroundings.locate(folder)?,
            None if self.keep_inventory_file => Scratch::new()?.keep(),
            None => scratch.path().to_owned(),
        };
        let mut file = tempfile::Builder::new()
            .prefix("gce-image-inventory-")
            .disable_cleanup(self.keep_inventory_file)
            .tempfile_in(&folder)
            .map_err(|cause| unwritable(&folder, &cause))?;
        file.write_all(text.as_bytes())
            .map_err(|cause| unwritable(&folder, &cause))?;
        let path = file.path().to_owned();
        if self.keep_inventory_file {
            context.say(&format!("the inventory is kept in {}", path.display()));
        }
        Ok((path, Some(file.into_temp_path())))
    }

    /// `values` are in the order of [`PLACEHOLDERS`].
    fn host_line(&self, values: [&str; 5]) -> Result<String, InvalidValue> {
        let mut rest = self.inventory_file_template.as_deref().unwrap_or(HOST_LINE);
        let mut line = String::new();
        while let Some((before, opened)) = rest.split_once("{{") {
            let filled = opened.split_once("}}").and_then(|(name, after)| {
                let mut known = PLACEHOLDERS.into_iter().zip(values);
                Some((known.find(|(known, _)| *known == name.trim())?.1, after))
            });
            let (value, after) = filled.ok_or_else(|| {
                let rule = format!("a {{{{ starts none of {}", PLACEHOLDERS.join(", "));
                InvalidValue::secret("template", &rule)
            })?;
            line.extend([before, value]);
            rest = after;
        }
        Ok(line + rest.trim_end())
    }

    pub(super) fn check_inventory(&self, problems: &mut Diagnostics) {
        check_names(
            "host_alias",
            std::slice::from_ref(&self.host_alias),
            problems,
        );
        check_names("user", self.user.as_slice(), problems);
        check_names("groups", &self.groups, problems);
        check_names("empty_groups", &self.empty_groups, problems);
        if let Err(invalid) = self.host_line([""; 5]) {
            problems.invalid("inventory_file_template", invalid);
        }
        for (field, is_set) in [
            ("groups", !self.groups.is_empty()),
            ("empty_groups", !self.empty_groups.is_empty()),
            ("inventory_directory", self.inventory_directory.is_some()),
            (
                "inventory_file_template",
                self.inventory_file_template.is_some(),
            ),
        ] {
            if is_set && self.inventory_file.is_some() {
                problems.invalid(field, NOT_GENERATED);
            }
        }
    }
}

/// Reports names that would change the meaning of an inventory's line.
pub(in crate::provision) fn check_names(field: &str, names: &[String], problems: &mut Diagnostics) {
    let is_syntax = |c: char| c.is_whitespace() || c.is_control() || "[]#;='\"".contains(c);
    for name in names {
        if name.is_empty() || name.contains(is_syntax) {
            problems.invalid(field, format!("{name:?} cannot be a name in an inventory"));
        }
    }
}
