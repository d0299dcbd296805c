use gcp_types::{Diagnostics, Result, Secret, async_trait};

use super::{Artifact, PostContext, PostProcessor};
use crate::{LocalShell, OutputStream, Provisioner};

/// The scripts find the input's image, if it is one, in `GCE_IMAGE_NAME` and `GCE_IMAGE_PROJECT`.
#[async_trait]
impl PostProcessor for LocalShell {
    fn name(&self) -> String {
        Provisioner::name(self)
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        let mut env = Vec::new();
        if let Some(image) = input.image() {
            env.push(("GCE_IMAGE_NAME".into(), image.name().to_string()));
            env.push(("GCE_IMAGE_PROJECT".into(), image.project().to_string()));
        }
        let mut stdout = context.output(OutputStream::Stdout);
        let mut stderr = context.output(OutputStream::Stderr);
        self.run_with(&env, &mut stdout, &mut stderr).await?;
        Ok(input.clone())
    }

    fn validate(&self, problems: &mut Diagnostics) {
        Provisioner::validate(self, problems);
    }

    fn secrets(&self) -> Vec<Secret> {
        Provisioner::secrets(self)
    }
}
