//! Who may ask. The dashboard reads with its caller's credentials, and loopback is open to more than the caller:
//! to every user of the machine, and to every page in their browsers.

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::Authority;
use http::{Method, Request, StatusCode};
use std::io::Read;
use std::net::IpAddr;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the dashboard answers only as localhost or a loopback address")]
    ForeignHost,
    #[error("the dashboard gives no data to other pages")]
    ForeignPage,
    #[error("the dashboard is read-only")]
    Write,
    #[error("open the link that the dashboard command printed: it has the key")]
    NoKey,
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::ForeignHost | Self::ForeignPage => StatusCode::FORBIDDEN,
            Self::Write => StatusCode::METHOD_NOT_ALLOWED,
            Self::NoKey => StatusCode::UNAUTHORIZED,
        }
    }
}

/// What every request must pass. A page that has pointed its own name at loopback still sends that name.
pub fn admit<B>(request: &Request<B>) -> Result<(), Refusal> {
    let mut hosts = request.headers().get_all(HOST).iter().map(|host| Authority::try_from(host.as_bytes()));
    let named = matches!((hosts.next(), hosts.next()), (Some(Ok(host)), None) if is_local(&host));
    if !named || !request.uri().authority().is_none_or(is_local) {
        return Err(Refusal::ForeignHost);
    }
    if [Method::GET, Method::HEAD].contains(request.method()) { Ok(()) } else { Err(Refusal::Write) }
}

/// Any port will do, since a tunnel changes it.
fn is_local(authority: &Authority) -> bool {
    let host = authority.host();
    let is_loopback = host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
    !authority.as_str().contains('@') && (is_loopback || host.eq_ignore_ascii_case("localhost"))
}

/// The secret in the printed link. The page sends it as a header: a cookie would go to every port of the host.
pub struct Key(String);

impl Key {
    pub fn generate() -> std::io::Result<Self> {
        let mut bytes = [0; 16];
        std::fs::File::open("/dev/urandom")?.read_exact(&mut bytes)?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(bytes))))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// What a request for data must pass too.
    pub fn admit<B>(&self, request: &Request<B>) -> Result<(), Refusal> {
        let header = |name| request.headers().get(name).map(http::HeaderValue::as_bytes);
        if header(ORIGIN).is_some_and(|origin| origin.strip_prefix(b"http://") != header(HOST)) {
            return Err(Refusal::ForeignPage);
        }
        let offered = header(AUTHORIZATION).and_then(|value| value.strip_prefix(b"Bearer ")).unwrap_or_default();
        // Every byte is compared, so that the time taken tells nothing.
        let difference = offered.iter().zip(self.0.bytes()).fold(0, |sum, (a, b)| std::hint::black_box(sum | (a ^ b)));
        if offered.len() == self.0.len() && difference == 0 { Ok(()) } else { Err(Refusal::NoKey) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(target: &str, headers: &[(&str, &str)]) -> Request<()> {
        headers.iter().fold(Request::get(target), |get, (name, value)| get.header(*name, *value)).body(()).unwrap()
    }

    #[test]
    fn only_loopback_names_are_answered() {
        for host in ["localhost", "LocalHost:9000", "127.0.0.1:8642", "127.0.0.2", "[::1]:8642"] {
            assert_eq!(admit(&get("/", &[("host", host)])), Ok(()), "{host}");
        }
        for host in ["", "a.test", "localhost.a.test", "127.0.0.1.a.test", "a@localhost", "localhost@a.test", "0.0.0.0"]
        {
            assert_eq!(admit(&get("/", &[("host", host)])), Err(Refusal::ForeignHost), "{host}");
        }
        let local = ("host", "localhost");
        for request in [get("/", &[]), get("/", &[local, ("host", "a.test")]), get("http://a.test/", &[local])] {
            assert_eq!(admit(&request), Err(Refusal::ForeignHost), "{request:?}");
        }
    }

    #[test]
    fn data_needs_the_whole_key_and_our_own_origin() {
        let key = Key("abcd".into());
        let ask = |offer, origin| key.admit(&get("/", &[("host", "localhost:1"), ("authorization", offer), origin]));
        let ours = ("origin", "http://localhost:1");
        assert_eq!(ask("Bearer abcd", ours), Ok(()));
        assert_eq!(ask("Bearer abcd", ("origin", "http://localhost:2")), Err(Refusal::ForeignPage));
        for offer in ["", "Bearer ", "Bearer abc", "Bearer abcde", "Bearer abce", "abcd"] {
            assert_eq!(ask(offer, ours), Err(Refusal::NoKey), "{offer}");
        }
        assert_ne!(Key::generate().unwrap().0, Key::generate().unwrap().0);
    }
}
