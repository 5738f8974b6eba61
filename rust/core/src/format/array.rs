//! Lists of numbers as typed bytes, which become an array without a Python object for each.

use serde::ser::{Serialize, SerializeMap, Serializer};

/// The keys of a serialised array: its NumPy type, and its values.
pub const ARRAY_TYPE: &str = "$type";
pub const ARRAY_BYTES: &str = "$bytes";

/// A number that widens to eight bytes without loss.
pub trait Element: Copy {
    const TYPE: &str;
    fn bytes(self) -> [u8; 8];
}

macro_rules! elements {
    ($name:literal, $wide:ty: $($narrow:ty),+) => {$(
        impl Element for $narrow {
            const TYPE: &str = $name;
            fn bytes(self) -> [u8; 8] {
                (self as $wide).to_le_bytes()
            }
        }
    )+};
}

elements!("<f8", f64: f32, f64);
elements!("<i8", i64: i8, u8, u16, i32, u32, usize);

struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

pub fn array<T: Element, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    let bytes = values.iter().flat_map(|value| value.bytes()).collect();
    let mut map = serializer.serialize_map(Some(2))?;
    map.serialize_entry(ARRAY_TYPE, T::TYPE)?;
    map.serialize_entry(ARRAY_BYTES, &Bytes(bytes))?;
    map.end()
}
