//! `maxWireVersion` of the releases where something that leafwatch uses changed.

pub const V2_6: i64 = 2;
pub const V3_0: i64 = 3;
pub const V3_2: i64 = 4;
pub const V3_4: i64 = 5;
pub const V3_6: i64 = 6;
pub const V4_0: i64 = 7;
pub const V4_2: i64 = 8;
pub const V4_4: i64 = 9;
pub const V5_0: i64 = 13;
pub const V6_0: i64 = 17;
pub const V7_0: i64 = 21;
pub const V8_0: i64 = 25;
