//! How many threads ggml should use.
//!
//! Its threads spin while they wait for each other, so one that has lost its core to another program
//! stalls all the rest. Threads that sleep instead are three times as slow on an idle machine. So by
//! default Burette uses only the cores that other programs leave free.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::util::locked;

/// The kernel counts idle time in hundredths of a second, so a shorter look says little.
const SHORTEST_LOOK: Duration = Duration::from_millis(100);
/// A core counts as free if other programs leave at least this share of it.
const FREE_SHARE: f64 = 0.65;

static LAST_LOOK: Mutex<Option<Look>> = Mutex::new(None);

struct Look {
    time: Instant,
    /// The seconds that the allowed CPUs have been idle or have run this process.
    available_seconds: f64,
    free_cores: u32,
}

/// The physical cores that this process may use: a second thread on a core only slows ggml.
pub fn cores() -> u32 {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    let cores = sysinfo::System::physical_core_count().unwrap_or(allowed);
    allowed.min(cores).max(1) as u32
}

/// Returns how many cores other programs have lately left free, or `u32::MAX` if that is not known.
pub fn free_cores() -> u32 {
    let mut last = locked(&LAST_LOOK);
    if let Some(recent) = last.as_ref().filter(|it| it.time.elapsed() < SHORTEST_LOOK) {
        return recent.free_cores;
    }
    let Some(available_seconds) = available_seconds() else {
        return u32::MAX;
    };
    let free_cores = last.as_ref().map_or(u32::MAX, |last| {
        let free = (available_seconds - last.available_seconds) / last.time.elapsed().as_secs_f64();
        ((free + 1.0 - FREE_SHARE) as u32).max(1)
    });
    *last = Some(Look {
        time: Instant::now(),
        available_seconds,
        free_cores,
    });
    free_cores
}

#[cfg(target_os = "linux")]
fn available_seconds() -> Option<f64> {
    // SAFETY: all zeros is a valid set and a valid time, and each call writes only to its argument.
    let (allowed, own, ticks_a_second) = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        let cpus = (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set));
        let mut own: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut own);
        (cpus.collect(), own, libc::sysconf(libc::_SC_CLK_TCK))
    };
    let idle = idle_ticks(&std::fs::read_to_string("/proc/stat").ok()?, &allowed)?;
    Some(idle as f64 / ticks_a_second as f64 + own.tv_sec as f64 + own.tv_nsec as f64 / 1e9)
}

#[cfg(not(target_os = "linux"))]
fn available_seconds() -> Option<f64> {
    None
}

/// Adds up the idle and I/O-wait columns of `/proc/stat`. Returns `None` in a sandbox that hides
/// some of the allowed CPUs, or counts nothing.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
fn idle_ticks(stat: &str, allowed: &BTreeSet<usize>) -> Option<u64> {
    let of_line = |line: &str| {
        let (cpu, columns) = line.strip_prefix("cpu")?.split_once(' ')?;
        let ticks = columns.split(' ').skip(3).take(2).map(str::parse::<u64>);
        allowed
            .contains(&cpu.parse().ok()?)
            .then(|| ticks.flatten().sum::<u64>())
    };
    let each: Vec<_> = stat.lines().filter_map(of_line).collect();
    Some(each.iter().sum()).filter(|&ticks| ticks > 0 && each.len() == allowed.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_allowed_cpus_count() {
        let stat = "cpu  9 0 9 330 3 0\ncpu0 4 0 4 100 1 0\ncpu1 5 0 5 230 2 0\nctxt 7\n";
        assert_eq!(idle_ticks(stat, &[0, 1].into()), Some(333));
        assert_eq!(idle_ticks(stat, &[1].into()), Some(232));
        assert_eq!(idle_ticks(stat, &[1, 2].into()), None);
        assert_eq!(idle_ticks("cpu0 0 0 0 0 0 0\n", &[0].into()), None);
    }
}
