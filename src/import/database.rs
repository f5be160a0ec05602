//! Another assistant's SQLite file, which is only read.

use std::path::Path;

use anyhow::{Result, anyhow};
use rusqlite::{Connection, OpenFlags, Params, types::ValueRef};
use serde_json::Value;

use super::lines::{MAX_RECORD_BYTES, parse, within};

pub(super) struct Database(Connection);

impl Database {
    /// Even a reader makes files beside a database in WAL mode, unless told that nobody writes to it.
    pub fn open(path: &Path) -> Result<Self> {
        let mut address = url::Url::from_file_path(path.canonicalize()?).map_err(|()| anyhow!("not a path"))?;
        let is_in_use = Path::new(&format!("{}-wal", path.display())).exists();
        address.set_query((!is_in_use).then_some("immutable=1"));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Ok(Self(Connection::open_with_flags(address.as_str(), flags)?))
    }

    /// Each row as an object, so that columns are found by name. A blob is text, which may have been packed.
    pub fn rows(&self, select: &str, values: impl Params) -> Result<Vec<Value>> {
        let mut statement = self.0.prepare(select)?;
        let names: Vec<String> = statement.column_names().map(String::from).collect();
        let rows = statement.query_map(values, |row| {
            names.iter().enumerate().map(|(at, name)| Ok((name.clone(), cell(row.get_ref(at)?)))).collect()
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}

fn cell(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Blob(bytes) => {
            let unpacked = match ruzstd::decoding::StreamingDecoder::new(bytes) {
                Ok(packed) => within(packed, MAX_RECORD_BYTES),
                Err(_) if bytes.starts_with(b"x") => within(flate2::read::ZlibDecoder::new(bytes), MAX_RECORD_BYTES),
                Err(_) => Ok(bytes.into()),
            };
            unpacked.ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).into()
        }
    }
}

/// The JSON object in a cell, or else null.
pub(super) fn object(cell: &Value) -> Value {
    cell.as_str().and_then(|json| parse::<Value>(json).ok()).filter(Value::is_object).unwrap_or_default()
}
