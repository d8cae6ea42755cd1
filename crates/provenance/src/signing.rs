//! Signatures over a statement: a DSSE envelope in a Sigstore bundle, with an ECDSA P-256 key, as cosign reads them.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use miette::Diagnostic;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair, UnparsedPublicKey},
};
use serde_json::{Value, json};
use spokeshave_recipe::{Document, Problem, Sha256};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// How every P-256 public key starts in DER, before its point.
const PUBLIC_KEY_START: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum SignatureError {
    #[error("`{0}` is not a Sigstore bundle with one signed in-toto statement")]
    #[diagnostic(code(check::bundle), help("fetch it again from where the wheel was published"))]
    Malformed(String),
    #[error("`{0}` is not signed by this key")]
    #[diagnostic(
        code(check::signature),
        help("check that the key is the publisher's; if it is, the bundle was changed, so do not use the wheel")
    )]
    NotThisKey(String),
    #[error("`{0}` is not the statement that was signed")]
    #[diagnostic(code(check::statement), help("it was changed after signing: fetch it again, or do not use the wheel"))]
    OtherStatement(String),
    #[error("the system gave no random numbers")]
    #[diagnostic(code(machine::random), help("try again"))]
    NoRandomness,
}

pub struct PrivateKey(EcdsaKeyPair);

#[derive(Debug, Clone)]
pub struct PublicKey {
    der: Vec<u8>,
}

impl PrivateKey {
    /// A new key as unencrypted PKCS #8 in PEM, and its public half.
    pub fn generate() -> Result<(String, PublicKey), SignatureError> {
        let random = SystemRandom::new();
        let der = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &random)
            .map_err(|_| SignatureError::NoRandomness)?;
        let key = Self::from_der(der.as_ref()).ok_or(SignatureError::NoRandomness)?;
        Ok((to_pem("PRIVATE KEY", der.as_ref()), key.public()))
    }

    pub fn parse(file: &Document) -> Result<Self, Problem> {
        from_pem("PRIVATE KEY", &file.text).and_then(|der| Self::from_der(&der)).ok_or_else(|| {
            let help = "use the `.key` file that `spokeshave keygen` wrote; cosign's encrypted keys cannot be read";
            Problem::new(format!("`{}` is not an unencrypted P-256 private key", file.name), help)
        })
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, der, &SystemRandom::new()).ok().map(Self)
    }

    fn public(&self) -> PublicKey {
        PublicKey { der: [PUBLIC_KEY_START, self.0.public_key().as_ref()].concat() }
    }

    /// The bundle for a statement.
    pub fn sign(&self, statement: &Document) -> Result<Vec<u8>, SignatureError> {
        let payload = statement.text.as_bytes();
        let signature =
            self.0.sign(&SystemRandom::new(), &signed_bytes(payload)).map_err(|_| SignatureError::NoRandomness)?;
        Ok(crate::to_json(&json!({
            "mediaType": BUNDLE_TYPE,
            "verificationMaterial": { "publicKey": { "hint": self.public().id() } },
            "dsseEnvelope": {
                "payload": BASE64_STANDARD.encode(payload),
                "payloadType": PAYLOAD_TYPE,
                "signatures": [{ "sig": BASE64_STANDARD.encode(signature) }],
            },
        })))
    }
}

impl PublicKey {
    pub fn parse(file: &Document) -> Result<Self, Problem> {
        let der = from_pem("PUBLIC KEY", &file.text).filter(|der| der.starts_with(PUBLIC_KEY_START));
        let help = "use the publisher's `.pub` file, as `spokeshave keygen` wrote it";
        der.map(|der| Self { der })
            .ok_or_else(|| Problem::new(format!("`{}` is not a P-256 public key", file.name), help))
    }

    pub fn to_pem(&self) -> String {
        to_pem("PUBLIC KEY", &self.der)
    }

    /// The SHA-256 of the key in DER.
    pub fn id(&self) -> Sha256 {
        Sha256::of(&self.der)
    }

    /// Checks that this key signed the bundle, and that what it signed is `statement`.
    pub fn check(&self, bundle: &Document, statement: &Document) -> Result<(), SignatureError> {
        let malformed = || SignatureError::Malformed(bundle.name.clone());
        let parsed: Value = serde_json::from_str(&bundle.text).map_err(|_| malformed())?;
        let envelope = Some(&parsed["dsseEnvelope"])
            .filter(|envelope| envelope["payloadType"] == PAYLOAD_TYPE)
            .ok_or_else(malformed)?;
        // DSSE allows either alphabet.
        let decode = |value: &Value| {
            BASE64_STANDARD_NO_PAD
                .decode(value.as_str()?.trim_end_matches('=').replace('-', "+").replace('_', "/"))
                .ok()
        };
        let (payload, signature) =
            decode(&envelope["payload"]).zip(decode(&envelope["signatures"][0]["sig"])).ok_or_else(malformed)?;
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.der[PUBLIC_KEY_START.len()..])
            .verify(&signed_bytes(&payload), &signature)
            .map_err(|_| SignatureError::NotThisKey(bundle.name.clone()))?;
        if payload == statement.text.as_bytes() {
            Ok(())
        } else {
            Err(SignatureError::OtherStatement(statement.name.clone()))
        }
    }
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

fn to_pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

fn from_pem(label: &str, text: &str) -> Option<Vec<u8>> {
    let (body, _) = text.split_once(&format!("-----BEGIN {label}-----"))?.1.split_once("-----END")?;
    BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).ok()
}
