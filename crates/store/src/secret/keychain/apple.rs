//! The login keychain of macOS.

use security_framework::base::Error;
use security_framework::passwords::{get_generic_password, set_generic_password};

use super::{Closed, SERVICE};

const NOT_FOUND: i32 = -25300;
const CANNOT_ASK: i32 = -25308;

/// Whether it answers.
pub fn check() -> Result<(), Closed> {
    get(SERVICE).map(drop)
}

pub fn get(name: &str) -> Result<Option<Vec<u8>>, Closed> {
    match get_generic_password(SERVICE, name) {
        Err(error) if error.code() == NOT_FOUND => Ok(None),
        found => found.map(Some).map_err(closed),
    }
}

pub fn set(name: &str, secret: &[u8]) -> Result<(), Closed> {
    set_generic_password(SERVICE, name, secret).map_err(closed)
}

fn closed(error: Error) -> Closed {
    if error.code() == CANNOT_ASK { Closed::Locked } else { Closed::Unreachable(error.to_string()) }
}
