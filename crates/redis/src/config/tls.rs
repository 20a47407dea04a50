//! TLS with a store: whom to trust, which certificate to show, and what to change when it fails.
//!
//! The `redis` crate's own TLS is not used, since it cannot check a name other than the host's, and
//! fails on any unreadable file among the system's certificates.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use rustls::client::{ResolvesClientCert, Resumption};
use rustls::crypto::ring::sign;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, ClientConfig, Error, InconsistentKeys, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::error::ConfigError;

#[derive(Clone, Default)]
pub struct Tls {
    /// The authorities of `ca_file=`, or else the system's once they have been read.
    authorities: OnceLock<Arc<RootCertStore>>,
    client_certificate: Option<Arc<CertifiedKey>>,
    name: Option<ServerName<'static>>,
}

impl Tls {
    pub fn set_authorities(&mut self, pem: &[u8]) -> Result<(), ConfigError> {
        let invalid = || ConfigError::Certificates("ca_file=");
        let mut authorities = RootCertStore::empty();
        for certificate in read_certificates(pem).ok_or_else(invalid)? {
            authorities.add(certificate).map_err(|_| invalid())?;
        }
        self.authorities = Arc::new(authorities).into();
        Ok(())
    }

    pub fn set_client_certificate(&mut self, chain: &[u8], key: &[u8]) -> Result<(), ConfigError> {
        let invalid = ConfigError::Certificates("cert_file=");
        let chain = read_certificates(chain).ok_or(invalid.clone())?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| ConfigError::NoKey)?;
        let certificate = CertifiedKey::new(chain, sign::any_supported_type(&key).map_err(|_| ConfigError::KeyType)?);
        match certificate.keys_match() {
            Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => return Err(ConfigError::OtherKey),
            Err(Error::InvalidCertificate(CertificateError::BadEncoding)) => return Err(invalid),
            // The server judges the rest. It takes version 1 certificates, which rustls cannot read.
            _ => self.client_certificate = Some(Arc::new(certificate)),
        }
        Ok(())
    }

    pub fn set_name(&mut self, name: &[u8]) -> Result<(), ConfigError> {
        self.name = Some(ServerName::try_from(name).map_err(|_| ConfigError::TlsName)?.to_owned());
        Ok(())
    }

    /// Prepares one connection. The first call may read the system's certificates from disk.
    pub fn handshake(&self, host: &str) -> Result<Handshake, String> {
        let name = self.name.clone().or_else(|| ServerName::try_from(host.to_owned()).ok());
        let name = name.ok_or("no certificate can be valid for this host, set \"tls_name=\"")?;
        let offer = Arc::new(Offer { certificate: self.client_certificate.clone(), was_asked_for: false.into() });
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that the module links")]
        let provider = rustls::crypto::ring::default_provider();
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(self.authorities()?)
            .with_client_cert_resolver(Arc::<Offer>::clone(&offer));
        config.resumption = Resumption::disabled();
        Ok(Handshake { connector: Arc::new(config).into(), name, offer })
    }

    fn authorities(&self) -> Result<Arc<RootCertStore>, String> {
        if let Some(authorities) = self.authorities.get() {
            return Ok(Arc::clone(authorities));
        }
        // The system's directory often holds files that a worker may not read, such as private keys.
        let (found, mut authorities) = (rustls_native_certs::load_native_certs(), RootCertStore::empty());
        authorities.add_parsable_certificates(found.certs);
        if authorities.is_empty() {
            let cause = found.errors.first().map(|error| format!(": {error}")).unwrap_or_default();
            return Err(format!("the system has no readable authorities{cause}; name the issuer with \"ca_file=\""));
        }
        Ok(Arc::clone(self.authorities.get_or_init(|| Arc::new(authorities))))
    }
}

fn read_certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty())
}

/// The client's certificate, if it has one, for one handshake.
#[derive(Debug)]
struct Offer {
    certificate: Option<Arc<CertifiedKey>>,
    was_asked_for: AtomicBool,
}

impl ResolvesClientCert for Offer {
    fn resolve(&self, _issuers: &[&[u8]], _schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked_for.store(true, Ordering::Relaxed);
        self.certificate.clone()
    }

    fn has_certs(&self) -> bool {
        self.certificate.is_some()
    }
}

pub struct Handshake {
    connector: TlsConnector,
    name: ServerName<'static>,
    offer: Arc<Offer>,
}

impl Handshake {
    pub async fn run(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        self.connector.connect(self.name.clone(), stream).await
    }

    /// Why the handshake failed, and what to change.
    pub fn explain(&self, error: &io::Error) -> String {
        let advice = match error.get_ref().and_then(|error| error.downcast_ref()) {
            Some(Error::InvalidCertificate(error)) => server_certificate_advice(error),
            _ => self.client_certificate_advice().unwrap_or("check that the server runs, and speaks TLS on this port"),
        };
        format!("{error}; {advice}")
    }

    /// What to change if the server hangs up before its first reply. In TLS 1.3 it judges the client's
    /// certificate only after the handshake, and the alert that says so can be lost in the reset.
    pub fn client_certificate_advice(&self) -> Option<&'static str> {
        self.offer.was_asked_for.load(Ordering::Relaxed).then_some(match self.offer.certificate {
            None => "the server asks for a client certificate, set \"cert_file=\" and \"key_file=\"",
            Some(_) => "check that \"cert_file=\" has not expired, and that the server trusts its issuer",
        })
    }
}

fn server_certificate_advice(error: &CertificateError) -> &'static str {
    use CertificateError::*;
    match error {
        UnknownIssuer | BadSignature => "put the certificate of its issuer in \"ca_file=\"",
        NotValidForName | NotValidForNameContext { .. } => "set \"tls_name=\" to a name in its subjectAltName",
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            "renew the server's certificate, or correct this machine's clock"
        }
        InvalidPurpose | InvalidPurposeContext { .. } => "give the server a certificate that allows serverAuth",
        _ => "give the server an X.509 version 3 certificate with CA:FALSE and a subjectAltName",
    }
}
