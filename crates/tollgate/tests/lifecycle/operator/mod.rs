//! The operator, installed from the shipped manifests and run as its Deployment says.

mod fixture;

pub use fixture::*;

#[tokio::test]
async fn smoke() -> anyhow::Result<()> {
    let installed = Installed::start().await?;
    crate::support::limited(&installed.sandbox, "team", &[("pods", "1")]).await?;
    eprintln!("{}", installed.kubelet.logs("aaq"));
    Ok(())
}
