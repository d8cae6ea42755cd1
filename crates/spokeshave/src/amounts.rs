//! Sizes and spans of time, as people type and read them.

use std::time::Duration;

/// `512M`, `1.5G`, `16 GiB` or `20GB`. Every unit counts in 1024s.
pub(crate) fn size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let power = match unit.trim_end_matches("IB").trim_end_matches('B') {
        // A bare `16` is refused, since the user probably meant gigabytes and not bytes.
        "" if unit == "B" || number == Some(0.0) => Some(0),
        unit => ["K", "M", "G", "T"].iter().position(|known| *known == unit).map(|position| position as i32 + 1),
    };
    let bytes = number.zip(power).map(|(number, power)| (number * 1024_f64.powi(power)) as u64);
    bytes.ok_or_else(|| "write a number and its unit, such as `512M` or `16G`".to_owned())
}

pub(crate) fn span(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text.trim())
        .map_err(|_| "write numbers with their units, such as `90m` or `5h30m`".to_owned())
}

pub(crate) fn show_size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

pub(crate) fn show_seconds(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit() {
        let sizes = ["512M", "1.5g", " 16 GiB", "2GB", "7B", "0"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [512 << 20, 3 << 29, 16 << 30, 2 << 30, 7, 0]);
        assert!(["16", "G", "-1G", "1X", "NaN", "1e3G"].iter().all(|text| size(text).is_err()));
    }

    #[test]
    fn spans_join_their_units() {
        assert_eq!(span("5h30m").unwrap().as_secs(), 19_800);
        assert!(span("330").is_err());
    }
}
