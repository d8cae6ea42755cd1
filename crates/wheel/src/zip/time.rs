//! ZIP's MS-DOS timestamps.

/// 1980-01-01T00:00:00Z
const FIRST: u64 = 315_532_800;
/// 2107-12-31T23:59:59Z
const LAST: u64 = 4_354_819_199;
const DAY: u64 = 86_400;

/// A Unix time in UTC, clamped to what fits: the date in the high half, the time to two seconds in the low.
pub(super) fn dos_time(epoch: u64) -> u32 {
    let since = epoch.clamp(FIRST, LAST) - FIRST;
    let (mut day, second) = ((since / DAY) as u32, (since % DAY) as u32);
    let (mut year, mut month) = (1980, 1);
    while day >= days_in(year, month) {
        day -= days_in(year, month);
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
    let date = ((year - 1980) << 9) | (month << 5) | (day + 1);
    (date << 16) | ((second / 3600) << 11) | ((second / 60 % 60) << 5) | (second % 60 / 2)
}

fn days_in(year: u32, month: u32) -> u32 {
    match month {
        2 if year.is_multiple_of(4) && year != 2100 => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_and_clamps() {
        for (epoch, expected) in [
            (0, "1980-01-01 00:00:00"),
            (1_709_210_097, "2024-02-29 12:34:56"),
            (4_107_542_400, "2100-03-01 00:00:00"),
            (u64::MAX, "2107-12-31 23:59:58"),
        ] {
            let packed = dos_time(epoch);
            let time = ::zip::DateTime::try_from_msdos((packed >> 16) as u16, packed as u16).unwrap();
            assert_eq!(time.to_string(), expected);
        }
    }
}
