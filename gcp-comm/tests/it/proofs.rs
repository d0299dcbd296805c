//! What a login sends to a server, and what it keeps from it.

use gcp_comm::{
    Agent, Challenge, Connector, Error, ErrorKind, HostKeys, Login, Result, Secret, Ssh,
};
use russh::{ChannelOpenFailure, MethodKind};

use crate::support::doorman::{Doorman, PASSWORD};
use crate::support::{LONG, USER, assert_fails, new_key};

const TWO_FACTORS: &[(&str, &str)] = &[("Password: ", PASSWORD), ("Code: ", "123456")];

fn with_password() -> Login {
    Login::password(USER, PASSWORD)
}

async fn log_in(server: &Doorman, login: Login) -> Result<()> {
    Ssh::default()
        .connect(&server.target(login))
        .await
        .map(drop)
}

#[tokio::test]
async fn the_password_follows_a_refused_key_and_a_missing_agent() {
    let login = with_password().with_key(new_key().await);
    let login = login.with_agent(Agent::at("/no/such/agent"));
    assert!(!format!("{login:?}").contains(PASSWORD));
    log_in(&Doorman::with_key_after(LONG), login).await.unwrap();
}

#[tokio::test]
async fn a_missing_agent_is_named() {
    let server = Doorman::with_key_after(LONG);
    let agent = Agent::at("/no/such/agent");
    let login = Login::new(USER).with_agent(agent.clone());
    let result = log_in(&server, login.clone()).await;
    assert_fails(result, ErrorKind::Io, "/no/such/agent");
    let result = log_in(&server, login.with_key(new_key().await)).await;
    assert_fails(result, ErrorKind::Unauthenticated, "/no/such/agent");

    let ssh = Ssh::builder().forward_agent(agent).build();
    let result = ssh.connect(&server.target(with_password())).await;
    assert_fails(result, ErrorKind::Io, "/no/such/agent");
}

#[tokio::test]
async fn no_password_goes_to_a_server_that_takes_none_or_has_the_wrong_host_key() {
    let server = Doorman {
        methods: &[MethodKind::PublicKey],
        ..Doorman::with_key_after(LONG)
    };
    let result = log_in(&server, with_password()).await;
    assert_fails(
        result,
        ErrorKind::Unauthenticated,
        "nothing that the server takes",
    );
    assert!(server.seen.lock().unwrap().secrets.is_empty());

    let server = Doorman::with_key_after(LONG);
    let wrong = HostKeys::pinned([new_key().await.public_key()]);
    let target = server.target(with_password()).host_keys(wrong);
    assert_fails(
        Ssh::default().connect(&target).await,
        ErrorKind::HostKey,
        "pinned",
    );
    assert!(server.seen.lock().unwrap().secrets.is_empty());
}

#[tokio::test]
async fn the_password_answers_its_own_question_once_and_no_other() {
    const RENEWAL: &[(&str, &str)] = &[("Password: ", PASSWORD), ("New password: ", "x")];
    const ONE_TIME: &[(&str, &str)] = &[("One-time password: ", "x")];
    for (questions, heard) in [
        (TWO_FACTORS, &[PASSWORD, ""][..]),
        (RENEWAL, &[PASSWORD, ""]),
        (ONE_TIME, &[""]),
    ] {
        let server = Doorman::asking(questions);
        let result = log_in(&server, with_password()).await;
        assert_fails(
            result,
            ErrorKind::Unauthenticated,
            questions.last().unwrap().0,
        );
        assert_eq!(server.seen.lock().unwrap().secrets, heard);
    }
}

#[tokio::test]
async fn the_callback_gets_the_questions_that_the_password_leaves() {
    let login = with_password().with_keyboard_interactive(|asked: Challenge| async move {
        assert_eq!((asked.name(), asked.instructions()), ("Door", "Speak up"));
        assert_eq!(asked.prompts()[0].text(), "Code: ");
        Ok(vec![Secret::new("123456")])
    });
    log_in(&Doorman::asking(TWO_FACTORS), login).await.unwrap();
}

#[tokio::test]
async fn a_callback_that_fails_or_miscounts_ends_the_login() {
    let server = Doorman::asking(TWO_FACTORS);
    let gone = |_| async { Err(Error::new(ErrorKind::Cancelled, "nobody is there")) };
    let result = log_in(&server, Login::new(USER).with_keyboard_interactive(gone)).await;
    assert_fails(result, ErrorKind::Cancelled, "nobody is there");

    let mute = |_| async { Ok(Vec::new()) };
    let result = log_in(&server, Login::new(USER).with_keyboard_interactive(mute)).await;
    assert_fails(result, ErrorKind::InvalidInput, "0 answers to 1 prompts");
}

#[tokio::test]
async fn a_server_that_asks_for_the_agent_unbidden_is_refused() {
    let server = Doorman::with_key_after(LONG);
    let target = server.target(with_password());
    let _guest = Ssh::default().connect(&target).await.unwrap();
    let session = server.seen.lock().unwrap().session.clone().unwrap();
    let error = session.channel_open_agent().await.unwrap_err();
    assert!(matches!(
        error,
        russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited)
    ));
}

#[tokio::test]
async fn bad_algorithm_names_are_reported_together_before_any_dial() {
    let server = Doorman::with_key_after(LONG);
    let ssh = Ssh::builder()
        .ciphers(["aes128-ctr", "arcfour256", "none"])
        .key_exchanges(["curve25519"])
        .macs(Vec::<String>::new());
    let result = ssh.build().connect(&server.target(with_password())).await;
    let error = assert_fails(result, ErrorKind::InvalidInput, "\"arcfour256\" is RC4");
    let places: Vec<_> = error
        .diagnostics()
        .unwrap()
        .iter()
        .map(|it| it.path())
        .collect();
    assert_eq!(
        places,
        [
            "ssh.ciphers",
            "ssh.ciphers",
            "ssh.key_exchanges",
            "ssh.macs"
        ]
    );
    assert_eq!(server.seen.lock().unwrap().connections, 0);
}
