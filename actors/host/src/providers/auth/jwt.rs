//! JSON Web Tokens with RS256: Google takes one for a service account, and OpenAI gives one at a sign-in. No I/O.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{
    RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RsaKeyPair, RsaPublicKeyComponents,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

/// A token with these claims, or `None` if `pem` is not a private RSA key.
pub fn sign(claims: &Value, key_id: Option<&str>, pem: &str) -> Option<String> {
    let der = PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).ok()?;
    let key = RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok()?;
    let mut header = json!({"typ": "JWT", "alg": "RS256"});
    if let Some(id) = key_id {
        header["kid"] = id.into();
    }
    let message = [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
    Some(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

/// A token's claims, if a key of this key set signed it. What the token says of its own algorithm is not believed.
pub fn verify(token: &str, key_set: &Value) -> Option<Value> {
    let decode = |text: &str| URL_SAFE_NO_PAD.decode(text).ok();
    let (message, signature) = token.rsplit_once('.')?;
    let signature = decode(signature)?;
    key_set["keys"].as_array()?.iter().find_map(|key| {
        let n = decode(key["n"].as_str()?)?;
        let e = decode(key["e"].as_str()?)?;
        let key = RsaPublicKeyComponents { n, e };
        key.verify(&RSA_PKCS1_2048_8192_SHA256, message.as_bytes(), &signature).ok()
    })?;
    serde_json::from_slice(&decode(message.split_once('.')?.1)?).ok()
}
