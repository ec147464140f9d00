//! Where a kind's prices come from, besides an upload.

#[derive(Debug, Clone, Copy)]
pub struct Pricing {
    /// The kind whose accounts read its list prices: its own name, or that of the kind whose machines it runs on.
    pub read_by: Option<&'static str>,
    /// The service's fee in US dollars an hour, where it follows from the vCPUs.
    pub fee_per_vcpu: Option<f64>,
    /// What its estimates leave out beyond what all do, in a sentence.
    pub caveat: Option<&'static str>,
}

impl Pricing {
    pub const UPLOAD_ONLY: Self = Self { read_by: None, fee_per_vcpu: None, caveat: None };
}
