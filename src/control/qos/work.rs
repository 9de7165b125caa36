//! Workers' time on a query, divided by whether sampling can shorten it.

/// Some work, or the sum of several pieces. Times are clock time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// The jobs that brought packets, and the packets that they brought to the query's filters.
    pub jobs: f64,
    pub packets: f64,
    /// The same packets, each counted as the share at which it was sampled.
    pub admitted: f64,
    /// The time before sampling: taking the job, decoding and filtering.
    pub fixed_ns: f64,
    /// The time on sampled rows, in either stage.
    pub sampled_ns: f64,
    /// The part of that in an ordered stage that packets wait for.
    pub ordered_ns: f64,
    /// The part of it in one that they don't wait for, which mostly closes windows.
    pub closing_ns: f64,
}

impl Work {
    /// The parallel stage of one job.
    pub fn of_job(packets: usize, share: f64, busy_ns: u64, sampled_ns: u64) -> Self {
        Self {
            jobs: if packets > 0 { 1.0 } else { 0.0 },
            packets: packets as f64,
            admitted: packets as f64 * share,
            fixed_ns: busy_ns.saturating_sub(sampled_ns) as f64,
            sampled_ns: sampled_ns as f64,
            ..Self::default()
        }
    }

    /// Time in the ordered stage. Packets wait for it unless they were aggregated before it.
    pub fn of_ordered_stage(busy_ns: u64, do_packets_wait: bool) -> Self {
        Self {
            sampled_ns: busy_ns as f64,
            closing_ns: if do_packets_wait { 0.0 } else { busy_ns as f64 },
            ordered_ns: if do_packets_wait { busy_ns as f64 } else { 0.0 },
            ..Self::default()
        }
    }

    pub fn add(&mut self, more: Self) {
        self.jobs += more.jobs;
        self.packets += more.packets;
        self.admitted += more.admitted;
        self.fixed_ns += more.fixed_ns;
        self.sampled_ns += more.sampled_ns;
        self.ordered_ns += more.ordered_ns;
        self.closing_ns += more.closing_ns;
    }

    /// Makes it count for `factor` as much in a sum. Its ratios stay.
    pub fn scale(&mut self, factor: f64) {
        self.jobs *= factor;
        self.packets *= factor;
        self.admitted *= factor;
        self.fixed_ns *= factor;
        self.sampled_ns *= factor;
        self.ordered_ns *= factor;
        self.closing_ns *= factor;
    }

    pub fn busy_ns(self) -> f64 {
        self.fixed_ns + self.sampled_ns
    }

    /// The mean share at which the packets were sampled.
    pub fn mean_share(self) -> f64 {
        if self.packets > 0.0 {
            self.admitted / self.packets
        } else {
            1.0
        }
    }

    pub fn fixed_per_packet_ns(self) -> f64 {
        ratio(self.fixed_ns, self.packets)
    }

    /// What the work on sampled rows would take for each packet, at a share of 1.
    pub fn sampled_per_packet_ns(self) -> f64 {
        ratio(self.sampled_ns, self.admitted)
    }

    pub fn closing_per_packet_ns(self) -> f64 {
        ratio(self.closing_ns, self.admitted)
    }

    pub fn ordered_per_packet_ns(self) -> f64 {
        ratio(self.ordered_ns, self.admitted)
    }
}

/// 0 until there has been a packet.
fn ratio(time_ns: f64, packets: f64) -> f64 {
    if packets > 0.0 {
        time_ns / packets
    } else {
        0.0
    }
}
