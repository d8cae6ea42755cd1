//! Signatures over a statement: a DSSE envelope in a Sigstore bundle, with an ECDSA P-256 key, as cosign reads them.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use miette::Diagnostic;
use p256::{
    ecdsa::{
        DerSignature, RecoveryId, Signature, SigningKey, VerifyingKey,
        signature::{Signer, Verifier},
    },
    elliptic_curve::Generate,
    pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, LineEnding},
};
use serde_json::{Value, json};
use spokeshave_digest::Sha256;
use spokeshave_recipe::{Document, Problem};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const ENCODES: &str = "a valid key has an encoding";

/// Why a signature could not be made, or was not accepted.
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

/// A publisher's key, which signs statements.
#[derive(Debug, Clone)]
pub struct PrivateKey(SigningKey);

/// The half of a key that checks signatures.
#[derive(Debug, Clone)]
pub struct PublicKey(VerifyingKey);

/// A signed statement, as read from a `.sigstore.json`. Nothing about it is checked yet.
pub struct Bundle {
    payload: Vec<u8>,
    /// `None` if it is not an ECDSA signature at all.
    signature: Option<Signature>,
    named_key: Option<Sha256>,
}

impl PrivateKey {
    pub fn generate() -> Result<Self, SignatureError> {
        SigningKey::try_generate().map(Self).map_err(|_| SignatureError::NoRandomness)
    }

    /// As unencrypted PKCS #8.
    pub fn to_pem(&self) -> String {
        self.0.to_pkcs8_pem(LineEnding::LF).expect(ENCODES).to_string()
    }

    pub fn parse(file: &Document) -> Result<Self, Problem> {
        from_pem("PRIVATE KEY", &file.text).and_then(|der| SigningKey::from_pkcs8_der(&der).ok()).map(Self).ok_or_else(
            || {
                let help = "use the `.key` file that `spokeshave keygen` wrote; cosign's encrypted keys cannot be read";
                Problem::new(format!("`{}` is not an unencrypted P-256 private key", file.name), help)
            },
        )
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(*self.0.verifying_key())
    }

    /// The bundle for a statement.
    pub fn sign(&self, statement: &Document) -> Result<Vec<u8>, SignatureError> {
        let payload = statement.text.as_bytes();
        let signature: DerSignature = self.0.sign(&signed_bytes(payload));
        Ok(crate::to_json(&json!({
            "mediaType": BUNDLE_TYPE,
            "verificationMaterial": { "publicKey": { "hint": self.public().id() } },
            "dsseEnvelope": {
                "payload": BASE64_STANDARD.encode(payload),
                "payloadType": PAYLOAD_TYPE,
                "signatures": [{ "sig": BASE64_STANDARD.encode(signature.as_bytes()) }],
            },
        })))
    }
}

impl PublicKey {
    pub fn parse(file: &Document) -> Result<Self, Problem> {
        let key = from_pem("PUBLIC KEY", &file.text).and_then(|der| VerifyingKey::from_public_key_der(&der).ok());
        let help = "use the publisher's `.pub` file, as `spokeshave keygen` wrote it";
        key.map(Self).ok_or_else(|| Problem::new(format!("`{}` is not a P-256 public key", file.name), help))
    }

    pub fn to_pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).expect(ENCODES)
    }

    /// The SHA-256 of the key in DER.
    pub fn id(&self) -> Sha256 {
        Sha256::of(self.0.to_public_key_der().expect(ENCODES).as_bytes())
    }

    /// Checks that this key signed the bundle, and that what it signed is `statement`.
    pub fn check(&self, bundle: &Document, statement: &Document) -> Result<(), SignatureError> {
        let parsed = Bundle::parse(bundle)?;
        if !parsed.is_signed_by(self) {
            return Err(SignatureError::NotThisKey(bundle.name.clone()));
        }
        if parsed.holds(statement) { Ok(()) } else { Err(SignatureError::OtherStatement(statement.name.clone())) }
    }
}

impl Bundle {
    pub fn parse(file: &Document) -> Result<Self, SignatureError> {
        let malformed = || SignatureError::Malformed(file.name.clone());
        let parsed: Value = serde_json::from_str(&file.text).map_err(|_| malformed())?;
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
        let named_key = parsed["verificationMaterial"]["publicKey"]["hint"].as_str().and_then(|id| id.parse().ok());
        Ok(Self { payload, signature: Signature::from_der(&signature).ok(), named_key })
    }

    /// Whether this is the statement inside.
    pub fn holds(&self, statement: &Document) -> bool {
        self.payload == statement.text.as_bytes()
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.signature.is_some_and(|signature| key.0.verify(&signed_bytes(&self.payload), &signature).is_ok())
    }

    /// The [`PublicKey::id`] that it claims to be signed by. Other programs' bundles may name none.
    pub fn named_key(&self) -> Option<&Sha256> {
        self.named_key.as_ref()
    }

    /// Finds damage without having the key, which ECDSA lets one work out from a signature. It does not show that the
    /// key is one to trust.
    pub fn is_signed_by_its_named_key(&self) -> bool {
        let (Some(signature), Some(named)) = (&self.signature, &self.named_key) else { return false };
        let message = signed_bytes(&self.payload);
        let recover = |id| VerifyingKey::recover_from_msg(&message, signature, RecoveryId::from_byte(id)?).ok();
        (0..=RecoveryId::MAX)
            .filter_map(recover)
            .map(PublicKey)
            .any(|key| key.id() == *named && self.is_signed_by(&key))
    }
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

/// The DER in a PEM block. p256's own reader refuses the stray spaces and rewrapped lines of a pasted key.
fn from_pem(label: &str, text: &str) -> Option<Vec<u8>> {
    let (body, _) = text.split_once(&format!("-----BEGIN {label}-----"))?.1.split_once("-----END")?;
    BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! released {
        ($path:literal) => {
            document(include_str!(concat!("../../spokeshave/tests/fixtures/release-0.1.0/", $path)))
        };
    }

    fn document(text: &str) -> Document {
        Document::decode("test", text.as_bytes()).unwrap()
    }

    #[test]
    fn the_first_releases_key_keeps_its_id_and_checks_its_bundle() {
        let (file, statement) =
            (released!("test-only.pub"), released!("wheels/words-1.0+rev.1-py3-none-any.whl.provenance.json"));
        let bundle = released!("wheels/words-1.0+rev.1-py3-none-any.whl.sigstore.json");
        let key = PublicKey::parse(&file).unwrap();
        assert_eq!(key.to_pem(), file.text);
        let parsed: Value = serde_json::from_str(&bundle.text).unwrap();
        assert_eq!(parsed["verificationMaterial"]["publicKey"]["hint"], key.id().as_str());
        key.check(&bundle, &statement).unwrap();
        assert!(Bundle::parse(&bundle).unwrap().is_signed_by_its_named_key());
        assert!(matches!(key.check(&bundle, &file), Err(SignatureError::OtherStatement(_))));
        let other = PrivateKey::generate().unwrap().public();
        assert!(matches!(other.check(&bundle, &statement), Err(SignatureError::NotThisKey(_))));
    }

    #[test]
    fn pasted_keys_are_read() {
        let (private, public) = (released!("test-only.key").text, released!("test-only.pub").text);
        let id = PublicKey::parse(&document(&public)).unwrap().id();
        for newline in ["\r\n", " \n  ", " ", ""] {
            let pasted = |text: &str| document(&format!("My key: {} Thanks.", text.replace('\n', newline)));
            assert_eq!(PrivateKey::parse(&pasted(&private)).unwrap().public().id(), id);
            assert_eq!(PublicKey::parse(&pasted(&public)).unwrap().id(), id);
        }
    }

    #[test]
    fn a_new_key_signs_what_its_public_half_accepts() {
        let key = PrivateKey::generate().unwrap();
        let (private, public) = (key.to_pem(), key.public());
        let statement = document("{}");
        let bundle = PrivateKey::parse(&document(&private)).unwrap().sign(&statement).unwrap();
        public.check(&Document::decode("bundle", &bundle).unwrap(), &statement).unwrap();
    }

    #[test]
    fn the_named_key_is_worked_out_from_any_signature() {
        let key = PrivateKey::parse(&released!("test-only.key")).unwrap();
        // Enough that each of the two usual recovery ids, and both halves of the range of `s`, come up.
        for number in 0..16 {
            let bytes = key.sign(&document(&number.to_string())).unwrap();
            let mut bundle = Bundle::parse(&Document::decode("bundle", &bytes).unwrap()).unwrap();
            assert!(bundle.is_signed_by_its_named_key());
            bundle.payload.push(b' ');
            assert!(!bundle.is_signed_by_its_named_key());
        }
    }
}
