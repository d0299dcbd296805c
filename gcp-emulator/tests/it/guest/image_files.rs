//! Looking into an image without a VM.

use gcp_emulator::{ErrorKind, Guest, ResourceKind};
use needs_sandbox::needs_sandbox;

use super::files::upload;
use super::vm::Vm;

#[needs_sandbox]
#[tokio::test]
async fn links_are_followed_inside_the_image_and_never_to_the_host() {
    let on_host = tempfile::NamedTempFile::new().unwrap();
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let bake = format!(
        "head -c 2500000 /dev/zero >/etc/baked; ln -s /etc/baked /opt/link
        ln -s {} /opt/out; mkfifo /opt/pipe",
        on_host.path().display()
    );
    vm.log_in().await.output(&bake).await;
    vm.successor("web", &[]).await;
    let read = async |path| vm.emulator().image_file("web", path).await;

    assert!(read("/opt/link").await.unwrap() == Some(vec![0; 2_500_000]));
    assert_eq!(read("/opt/out").await.unwrap(), None);
    assert_eq!(
        read("/opt/pipe").await.unwrap_err().message(),
        "reading /opt/pipe of image web: it is not a regular file"
    );
}

#[tokio::test]
async fn a_recorders_image_shows_its_uploads() {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    upload(&vm.log_in().await.sftp().await, "/etc/app.conf", b"text").await;
    vm.successor("a-web", &[]).await;
    let emulator = vm.emulator();
    let read = async |image, path| emulator.image_file(image, path).await;

    assert_eq!(emulator.resource_names(ResourceKind::Image), ["a-web"]);
    assert_eq!(emulator.resource_names(ResourceKind::Disk), ["a-web", "vm"]);
    assert_eq!(
        read("a-web", "/etc/app.conf").await.unwrap().unwrap(),
        b"text"
    );
    assert_eq!(read("a-web", "/etc/other").await.unwrap(), None);
    for (image, path, kind) in [
        ("db", "/etc/app.conf", ErrorKind::NotFound),
        ("a-web", "etc/app.conf", ErrorKind::InvalidInput),
        ("a-web", "/etc", ErrorKind::Io),
    ] {
        assert_eq!(read(image, path).await.unwrap_err().kind(), kind);
    }
}
