//! How much memory this process and its children may still use.

use camino::Utf8Path;

use crate::procfs::field;
use crate::sys;

/// In bytes, within every control group's limit. `None` where the system does not say.
pub fn available_memory() -> Option<u64> {
    sys::available_memory().or_else(|| from_linux(&|path| std::fs::read_to_string(path).ok()))
}

type Read<'a> = &'a dyn Fn(&Utf8Path) -> Option<String>;

fn from_linux(read: Read) -> Option<u64> {
    let free = read("/proc/meminfo".into()).and_then(|text| Some(field(&text, "MemAvailable:")? * 1024));
    let groups = read("/proc/self/cgroup".into()).unwrap_or_default();
    let rooms = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (top, names) = match controllers {
            "" => ("/sys/fs/cgroup", ["memory.max", "memory.stat", "anon"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", ["memory.limit_in_bytes", "memory.stat", "total_rss"])
            }
            _ => return None,
        };
        // Any ancestor cgroup may set the limit, and in a container our own is mounted as the root.
        Utf8Path::new(path).ancestors().filter_map(|group| room(read, format!("{top}{group}").as_ref(), names)).min()
    });
    rooms.chain(free).min()
}

/// A group's limit less its anonymous memory. The page cache is not counted, since the kernel frees it on demand.
fn room(read: Read, group: &Utf8Path, [limit, statistics, used]: [&str; 3]) -> Option<u64> {
    let limit: u64 = read(&group.join(limit))?.trim().parse().ok()?;
    Some(limit.saturating_sub(read(&group.join(statistics)).and_then(|text| field(&text, used)).unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(files: &[(&str, &str)]) -> Option<u64> {
        let machine = [("/proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   8000 kB\n")];
        let all = [&machine, files].concat();
        from_linux(&|path| all.iter().find(|(name, _)| path == Utf8Path::new(name)).map(|(_, text)| (*text).to_owned()))
    }

    #[test]
    fn the_tightest_limit_counts() {
        assert_eq!(with(&[]), Some(8_192_000));
        let second_version = [
            ("/proc/self/cgroup", "0::/jobs/one\n"),
            ("/sys/fs/cgroup/jobs/one/memory.max", "max\n"),
            ("/sys/fs/cgroup/jobs/memory.max", "5000\n"),
            ("/sys/fs/cgroup/jobs/memory.stat", "anon_thp 7\nanon 1000\nfile 3000\n"),
        ];
        assert_eq!(with(&second_version), Some(4000));
        let first_version_in_a_container = [
            ("/proc/self/cgroup", "5:cpu:/\n4:memory:/docker/abc\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "6000\n"),
        ];
        assert_eq!(with(&first_version_in_a_container), Some(6000));
    }

    #[test]
    fn this_machine_has_some() {
        assert!(available_memory().unwrap() > 1 << 20);
    }
}
