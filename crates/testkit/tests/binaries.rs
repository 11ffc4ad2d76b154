//! Finding and installing the programs, against a local stand-in for the release servers.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tempfile::tempdir;
use tollgate_testkit::{Binaries, Releases, Source};

/// Serves programs whose content is their name.
struct ReleaseServer {
    source: Source,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl ReleaseServer {
    fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}", listener.local_addr()?);
        let (files, requests) = (Arc::new(Mutex::new(release_files()?)), Arc::<Mutex<Vec<String>>>::default());
        let (served, log) = (files.clone(), requests.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                log.lock().push(path.into());
                let body = served.lock()[path].clone();
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        let releases = Releases { kubernetes: url.clone(), etcd: url, etcd_archive: "etcd-test".into() };
        Ok(Self { source: Source::Releases(releases), files, requests })
    }
}

fn release_files() -> Result<HashMap<String, Vec<u8>>> {
    let sha256 =
        |bytes: &[u8]| digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut files = HashMap::new();
    for program in ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"] {
        files.insert(format!("/{program}"), program.into());
        files.insert(format!("/{program}.sha256"), sha256(program.as_bytes()).into());
    }
    let folder = tempdir()?;
    fs::create_dir(folder.path().join("etcd-test"))?;
    fs::write(folder.path().join("etcd-test/etcd"), "etcd")?;
    fs::write(folder.path().join("etcd-test/etcdctl"), "etcdctl")?;
    let archive = Command::new("tar").current_dir(&folder).args(["-czf", "-", "etcd-test"]).output()?.stdout;
    let sums = format!("{}  etcd-other.tar.gz\n{}  etcd-test.tar.gz\n", sha256(b"other"), sha256(&archive));
    files.insert("/SHA256SUMS".into(), sums.into());
    files.insert("/etcd-test.tar.gz".into(), archive);
    Ok(files)
}

#[test]
fn concurrent_callers_share_one_download() -> Result<()> {
    let (server, cache) = (ReleaseServer::start()?, tempdir()?);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let binaries = Binaries::find_in(None, cache.path(), &server.source).unwrap();
                assert_eq!(fs::read_to_string(binaries.etcd).unwrap(), "etcd");
                assert_eq!(fs::read_to_string(binaries.scheduler).unwrap(), "kube-scheduler");
            });
        }
    });
    assert_eq!(server.requests.lock().len(), server.files.lock().len());
    Ok(())
}

#[test]
fn a_bad_checksum_fails_the_install_and_the_next_starts_over() -> Result<()> {
    for path in ["/kubectl", "/etcd-test.tar.gz"] {
        let (server, cache) = (ReleaseServer::start()?, tempdir()?);
        let genuine = server.files.lock().insert(path.into(), "damaged".into()).unwrap();
        let error = Binaries::find_in(None, cache.path(), &server.source).unwrap_err();
        assert!(format!("{error:#}").contains(&format!("{path} has checksum")), "{error:#}");

        server.files.lock().insert(path.into(), genuine);
        let binaries = Binaries::find_in(None, cache.path(), &server.source)?;
        assert_eq!(fs::read_to_string(binaries.kubectl)?, "kubectl");
    }
    Ok(())
}

#[test]
fn assets_come_first_and_the_cache_fills_their_gaps() -> Result<()> {
    let (server, cache, assets) = (ReleaseServer::start()?, tempdir()?, tempdir()?);
    for program in ["etcd", "etcdctl", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"] {
        fs::write(assets.path().join(program), "")?;
    }
    Binaries::find_in(Some(assets.path()), cache.path(), &server.source)?;
    assert!(server.requests.lock().is_empty());

    fs::remove_file(assets.path().join("kube-scheduler"))?;
    let binaries = Binaries::find_in(Some(assets.path()), cache.path(), &server.source)?;
    assert!(binaries.api_server.starts_with(&assets));
    assert!(binaries.scheduler.starts_with(&cache));
    Ok(())
}
