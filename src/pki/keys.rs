//! Makes keys, the slow ones ahead of time if asked to. No key is handed out twice.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, PoisonError};

use rcgen::{KeyPair, RsaKeySize};

use crate::model::KeyType;

/// More would not be ready by the time a control plane has started.
const MAX_AHEAD: usize = 16;

type Made = Result<KeyPair, rcgen::Error>;

/// Keys that are made or in the making. An empty stock makes each key when it is taken.
#[derive(Default)]
pub(crate) struct Keys(Mutex<Vec<(KeyType, Receiver<Made>)>>);

impl Keys {
    /// Starts making the slow ones of `wanted` on a thread of their own.
    pub(crate) fn ahead(wanted: impl Iterator<Item = KeyType>) -> Self {
        let slow = wanted.filter(|key| rsa_size(*key).is_some());
        let channel = |key| {
            let (sender, receiver) = mpsc::channel();
            ((key, sender), (key, receiver))
        };
        let (senders, receivers): (Vec<_>, _) = slow.take(MAX_AHEAD).map(channel).unzip();
        std::thread::spawn(move || {
            for (key, sender) in senders {
                sender.send(generate(key)).ok();
            }
        });
        Self(Mutex::new(receivers))
    }

    pub(super) fn take(&self, key: KeyType) -> Made {
        let coming = {
            let mut stock = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let index = stock.iter().position(|(kind, _)| *kind == key);
            index.map(|index| stock.remove(index).1)
        };
        let made = coming.and_then(|coming| coming.recv().ok());
        made.unwrap_or_else(|| generate(key))
    }
}

impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Keys")
    }
}

fn rsa_size(key: KeyType) -> Option<RsaKeySize> {
    match key {
        KeyType::Rsa2048 => Some(RsaKeySize::_2048),
        KeyType::Rsa3072 => Some(RsaKeySize::_3072),
        KeyType::Rsa4096 => Some(RsaKeySize::_4096),
        _ => None,
    }
}

fn generate(key: KeyType) -> Made {
    KeyPair::generate_for(match key {
        _ if let Some(size) = rsa_size(key) => {
            return KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size);
        }
        KeyType::P256 => &rcgen::PKCS_ECDSA_P256_SHA256,
        KeyType::P384 => &rcgen::PKCS_ECDSA_P384_SHA384,
        KeyType::P521 => &rcgen::PKCS_ECDSA_P521_SHA512,
        KeyType::Ed25519 => &rcgen::PKCS_ED25519,
        KeyType::Mldsa44 => &rcgen::PKCS_ML_DSA_44,
        KeyType::Mldsa65 => &rcgen::PKCS_ML_DSA_65,
        KeyType::Mldsa87 => &rcgen::PKCS_ML_DSA_87,
        _ => return Err(rcgen::Error::KeyGenerationUnavailable),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_key_is_of_its_type_and_is_handed_out_once() {
        use KeyType::{P256, Rsa2048};
        let keys = Keys::ahead([Rsa2048, P256, Rsa2048].into_iter());
        assert_eq!(keys.0.lock().unwrap().len(), 2);
        let taken = [P256, Rsa2048, Rsa2048, Rsa2048].map(|key| keys.take(key).unwrap());
        let is_rsa = |pair: &KeyPair| pair.is_compatible(&rcgen::PKCS_RSA_SHA256);
        assert_eq!(taken.each_ref().map(is_rsa), [false, true, true, true]);
        assert!(keys.0.lock().unwrap().is_empty());
        assert_eq!(BTreeSet::from(taken.map(|it| it.serialize_der())).len(), 4);
    }
}
