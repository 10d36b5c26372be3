//! An object id of either hash function.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Oid {
    bytes: [u8; 32],
    length: u8,
}

impl Oid {
    pub fn from_hex(hex: impl AsRef<[u8]>) -> Option<Self> {
        let (hex, mut bytes) = (hex.as_ref(), [0; 32]);
        let length = [20u8, 32].into_iter().find(|&length| usize::from(length) * 2 == hex.len())?;
        hex::decode_to_slice(hex, &mut bytes[..length.into()]).ok()?;
        Some(Self { bytes, length })
    }

    /// `raw` is 20 or 32 bytes long.
    pub(super) fn from_raw(raw: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes[..raw.len()].copy_from_slice(raw);
        Self { bytes, length: raw.len() as u8 }
    }

    pub(super) fn raw(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.raw()))
    }
}

impl fmt::Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Oid> for String {
    fn from(oid: Oid) -> Self {
        oid.to_string()
    }
}

impl TryFrom<String> for Oid {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Self::from_hex(hex).ok_or("not an object id")
    }
}
