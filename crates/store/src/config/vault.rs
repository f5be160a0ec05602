//! Whether crab may read the owner's own notes, and where they are.

use std::path::PathBuf;

use serde::de::{Deserialize, Deserializer, Error};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum VaultChoice {
    #[default]
    Unsaid,
    Off,
    At(PathBuf),
}

impl<'de> Deserialize<'de> for VaultChoice {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let typed = Option::<String>::deserialize(input)?.unwrap_or_default();
        match typed.trim().to_lowercase().as_str() {
            "" => Ok(Self::Unsaid),
            "off" | "false" | "no" | "none" => Ok(Self::Off),
            "on" | "true" | "yes" => Err(Error::custom("`vault` is a folder, such as ~/Notes, or `off`")),
            _ => Ok(Self::At(typed.trim().into())),
        }
    }
}
