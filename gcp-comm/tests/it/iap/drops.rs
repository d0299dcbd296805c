//! Work that goes on, or fails aloud, while the relay drops its links.

use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use gcp_comm::{Command, CommunicatorExt};
use gcp_emulator::LinkDrop;
use tokio::io::AsyncWriteExt;

use super::credentials::cloud_with_numbered_tokens;
use super::*;
use crate::support::content;

const MIB: usize = 1024 * 1024;

impl Site {
    /// Waits for a link first, if the last one has not been replaced yet.
    async fn drop_the_link(&self, how: LinkDrop) {
        while self.emulator.drop_iap_links(how) == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Uploads `mebibytes` with `drops` spread over them, and checks the hash in the guest.
    async fn upload_through(&self, iap: Iap, mebibytes: usize, drops: &[LinkDrop]) {
        let guest = self.connect(iap).await.unwrap();
        let (mut feed, mut source) = tokio::io::duplex(MIB);
        let write = async move {
            let (mut block, mut hash) = (content(MIB), Context::new(&SHA256));
            let (every, mut drops) = (mebibytes / (drops.len() + 1), drops.iter());
            for number in 1..=mebibytes {
                block.rotate_left(number);
                hash.update(&block);
                feed.write_all(&block).await.unwrap();
                if number % every == 0
                    && let Some(&how) = drops.next()
                {
                    self.drop_the_link(how).await;
                }
            }
            hash.finish()
        };
        let (hash, upload) = tokio::join!(write, guest.upload(&mut source, "big", 0o600));
        upload.unwrap();

        let hash: String = hash.as_ref().iter().map(|b| format!("{b:02x}")).collect();
        assert_eq!(sh(&*guest, "sha256sum big").await, format!("{hash}  big"));
        assert_eq!(self.tokens_shown_to("iap.connect").len(), 1);
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn an_upload_of_100_mib_keeps_its_hash_through_ten_drops() {
    use LinkDrop::{Abrupt, Close, Silent};
    let site = Site::start().await;
    let cloud = site.emulator.cloud();
    let iap = Iap::builder()
        .cloud(&cloud)
        .project(DEMO_PROJECT)
        .hosts(IapHosts::instances(DEMO_ZONE))
        .silence_timeout(Duration::from_secs(2));
    let mut drops = [Abrupt, Close(4000), Close(4004)].repeat(3);
    drops.insert(5, Silent);

    site.upload_through(iap.build().unwrap(), 100, &drops).await;

    assert!(site.tokens_shown_to("iap.reconnect").len() >= 10);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn an_upload_goes_on_with_a_new_token_after_code_4004() {
    let site = Site::start().await;
    let iap = dialer(&cloud_with_numbered_tokens(&site).await);

    site.upload_through(iap, 8, &[LinkDrop::Close(4004)]).await;

    assert_eq!(site.tokens_shown_to("iap.connect"), ["t1"]);
    assert_eq!(site.tokens_shown_to("iap.reconnect"), ["t2"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_download_arrives_whole_through_drops() {
    let site = Site::start().await;
    let guest = site.connect(dialer(&site.emulator.cloud())).await.unwrap();
    let original = content(6 * MIB);
    guest.upload(&mut &original[..], "f", 0o600).await.unwrap();

    let (mut sink, mut arriving) = tokio::io::duplex(MIB / 16);
    let (download, copy) = tokio::join!(guest.download("f", &mut sink), async {
        let mut copy = vec![0; original.len()];
        for part in copy.chunks_mut(MIB) {
            site.drop_the_link(LinkDrop::Abrupt).await;
            arriving.read_exact(part).await.unwrap();
        }
        copy
    });

    download.unwrap();
    assert!(copy == original);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_command_whose_session_is_lost_fails_with_the_relays_code() {
    let site = Site::start().await;
    let guest = site.connect(dialer(&site.emulator.cloud())).await.unwrap();
    let forgotten = Fault::close("iap.reconnect", 4001);
    site.emulator.inject(forgotten).unwrap();

    let command = Command::raw("touch started; sleep 600");
    let (outcome, ()) = tokio::join!(guest.output(&command), async {
        sh(&*guest, "until [ -e started ]; do sleep 0.01; done").await;
        site.drop_the_link(LinkDrop::Abrupt).await;
    });

    assert_fails(outcome, ErrorKind::Disconnected, "code 4001");
}
