//! An Enterprise Server that can be reached only through a proxy, with a company's certificate.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{FakeGitHub, Reply, Request};
use crate::support::Sandbox;

pub struct Company {
    pub github: FakeGitHub,
    /// The certificate of the company's own authority.
    pub authority: PathBuf,
}

impl Company {
    /// A reserved name, which only the proxy knows.
    pub const HOST: &str = "git.corp.test";

    /// Sends the https traffic of programs started from now on to the proxy, which passes on nothing.
    pub fn start(sandbox: &Sandbox) -> Self {
        let company = Self { github: FakeGitHub::listen(), authority: sandbox.path("authority.pem") };
        let (authority, tls) = certificates();
        sandbox.write(&company.authority, authority);
        let (proxy, github) = (TcpListener::bind("127.0.0.1:0").unwrap(), company.github.clone());
        sandbox.set("HTTPS_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
        std::thread::spawn(move || {
            for stream in proxy.incoming().flatten() {
                let (github, tls) = (github.clone(), tls.clone());
                std::thread::spawn(move || tunnel(stream, &github, tls));
            }
        });
        company
    }

    /// Makes worktally, gh and git trust the authority.
    pub fn trust(&self, sandbox: &Sandbox) {
        sandbox.set("SSL_CERT_FILE", &self.authority).set("GIT_SSL_CAINFO", &self.authority);
    }
}

fn tunnel(mut stream: TcpStream, github: &FakeGitHub, tls: Arc<ServerConfig>) {
    let Some(request) = Request::read(&mut stream) else { return };
    // A token belongs inside the tunnel.
    if request.path != format!("{}:443", Company::HOST) || request.token.is_some() {
        return Reply::new(403, "").write(stream);
    }
    stream.set_nodelay(true).unwrap();
    stream.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").unwrap();
    let mut stream = StreamOwned::new(ServerConnection::new(tls).unwrap(), stream);
    github.answer(&mut stream);
    stream.conn.send_close_notify();
    // The client may have left.
    let _ = stream.flush();
}

/// The authority's certificate as PEM, and a server that it vouches for.
fn certificates() -> (String, Arc<ServerConfig>) {
    let mut own = CertificateParams::default();
    own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    own.distinguished_name.push(DnType::CommonName, "Company authority");
    let authority = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
    let (server, key) = (CertificateParams::new([Company::HOST.to_owned()]), KeyPair::generate().unwrap());
    let chain = vec![server.unwrap().signed_by(&key, &authority).unwrap().der().clone()];
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    #[expect(deprecated, reason = "it picks the one provider that is built, ring")]
    let tls = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
    (authority.pem(), Arc::new(tls.unwrap()))
}
