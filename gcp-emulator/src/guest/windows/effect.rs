//! The commands that change the machine itself: its power, its passwords and its WinRM settings.

use std::time::Duration;

use super::PowerPlan;
use super::line::program_name;
use crate::guest::system::PowerRequest::{PowerOff, Reboot};

/// How long `shutdown` waits when it is given no time.
const SHUTDOWN_SECONDS: u32 = 30;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Effect<'a> {
    Power(PowerPlan),
    Password { user: &'a str, password: &'a str },
    AllowBasic(bool),
    AllowUnencrypted(bool),
}

impl<'a> Effect<'a> {
    pub(super) fn of(words: &'a [String]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        let at_once = |request| Some(Self::Power(Some((request, Duration::ZERO))));
        match program_name(program).as_str() {
            "shutdown" => shutdown(arguments).map(Self::Power),
            "restart-computer" => at_once(Reboot),
            "stop-computer" => at_once(PowerOff),
            "gcesysprep" if !has(arguments, &["no_shutdown", "noshutdown"]) => at_once(PowerOff),
            "net" => net(arguments),
            "winrm" => winrm(arguments),
            _ => None,
        }
    }
}

pub(super) fn is_sysprep(words: &[String]) -> bool {
    let program = words.first();
    program.is_some_and(|program| program_name(program) == "gcesysprep")
}

fn is_switch(word: &str, name: &str) -> bool {
    let given = word.strip_prefix(['/', '-']);
    given.is_some_and(|given| given.eq_ignore_ascii_case(name))
}

fn has(arguments: &[String], switches: &[&str]) -> bool {
    let is_given = |name: &&str| arguments.iter().any(|word| is_switch(word, name));
    switches.iter().any(is_given)
}

fn shutdown(arguments: &[String]) -> Option<PowerPlan> {
    let mut from_time = arguments.iter().skip_while(|word| !is_switch(word, "t"));
    let seconds = match from_time.nth(1) {
        Some(seconds) => seconds.parse().ok()?,
        None if has(arguments, &["p"]) => 0,
        None => SHUTDOWN_SECONDS,
    };
    let wait = Duration::from_secs(seconds.into());
    if has(arguments, &["r"]) {
        Some(Some((Reboot, wait)))
    } else if has(arguments, &["s", "p"]) {
        Some(Some((PowerOff, wait)))
    } else {
        has(arguments, &["a"]).then_some(None)
    }
}

/// An account without a password cannot log in over the network, so making one changes nothing.
fn net(arguments: &[String]) -> Option<Effect<'_>> {
    let mut words = arguments.iter().filter(|word| !word.starts_with('/'));
    let (topic, user, password) = (words.next()?, words.next()?, words.next()?);
    let is_about_users = topic.eq_ignore_ascii_case("user");
    is_about_users.then_some(Effect::Password { user, password })
}

fn winrm(arguments: &[String]) -> Option<Effect<'static>> {
    let line = arguments.join(" ").to_ascii_lowercase();
    let line = line.replace(['"', '\'', '\\', ' '], "");
    let setting = line.strip_prefix("setwinrm/config/service")?;
    let (name, value) = setting.strip_suffix('}')?.split_once('=')?;
    match name {
        "/auth@{basic" => value.parse().ok().map(Effect::AllowBasic),
        "@{allowunencrypted" => value.parse().ok().map(Effect::AllowUnencrypted),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::windows::line::commands;

    #[test]
    fn commands_are_read_as_windows_reads_them() {
        let down = |how, seconds| Some(Effect::Power(Some((how, Duration::from_secs(seconds)))));
        let (user, password) = ("ada", "a & b");
        let cases = [
            (r#"shutdown /r /f /t 0 /c "a /s""#, down(Reboot, 0)),
            (r"C:\Windows\System32\SHUTDOWN.exe -S", down(PowerOff, 30)),
            ("shutdown /a", Some(Effect::Power(None))),
            ("shutdown /r /t soon", None),
            ("echo shutdown /r", None),
            ("Restart-Computer -Force", down(Reboot, 0)),
            ("GCESysprep", down(PowerOff, 0)),
            ("gcesysprep.bat -NoShutdown", None),
            ("GCESysprep -no_shutdown", None),
            (
                r#"net user /add ada "a & b""#,
                Some(Effect::Password { user, password }),
            ),
            ("net localgroup administrators ada /add", None),
            (
                r#"winrm set winrm/config/service/auth @{Basic="true"}"#,
                Some(Effect::AllowBasic(true)),
            ),
            (
                r#"winrm set winrm/config/service '@{AllowUnencrypted="false"}'"#,
                Some(Effect::AllowUnencrypted(false)),
            ),
            (
                r#"winrm set winrm/config/client/auth @{Basic="true"}"#,
                None,
            ),
        ];
        for (line, effect) in cases {
            let words = commands(line).next().unwrap();
            assert_eq!(Effect::of(&words), effect, "{line}");
        }
    }
}
