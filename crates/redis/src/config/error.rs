//! What can be wrong with a store's settings.

/// A setting that cannot work.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ConfigError {
    #[error("needs a URL")]
    NoUrl,
    #[error("has several URLs, which needs \"cluster\" or \"sentinel=\"")]
    SeveralUrls,
    #[error("has an invalid URL in place {0} ({1}), it must be \"redis://\", \"rediss://\" or \"unix://\"")]
    Url(usize, String),
    #[error("cannot turn off certificate checks, name the issuer with \"ca_file=\"")]
    Insecure,
    #[error("cannot use a database other than 0 with \"cluster\"")]
    ClusterDatabase,
    #[error("has a password both in a URL and in \"password_file=\"")]
    TwoPasswords,
    #[error("needs \"rediss://\" URLs for \"{0}\"")]
    NeedsTls(&'static str),
    #[error("has no valid PEM certificate in its \"{0}\"")]
    Certificates(&'static str),
    #[error("has no PEM private key in its \"key_file=\", it must be one without a passphrase")]
    NoKey,
    #[error("has an unusable key in its \"key_file=\", it must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")]
    KeyType,
    #[error("has a \"key_file=\" that does not belong to the first certificate in its \"cert_file=\"")]
    OtherKey,
    #[error("has an invalid \"tls_name=\", it must be a host name or an address, without a port or a wildcard")]
    TlsName,
}
