//! Where a request comes from, and the request limit on the routes that need no sign-in.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    num::NonZeroU32,
    sync::Arc,
};

use axum::{
    extract::{ConnectInfo, Request, State},
    http::{Method, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use ipnet::IpNet;
use muster_core::model::Code;

use crate::{app::Error, auth::ClientAddress};

/// A form that is sent without a sign-in may cost a password hash, so it counts as this many requests.
const WEIGHT_OF_A_FORM: NonZeroU32 = NonZeroU32::new(20).expect("not zero");
/// Above this many tracked clients, the rate limiter drops the idle ones.
const CLIENTS_KEPT: usize = 10_000;

pub struct Clients {
    proxies: Vec<IpNet>,
    limit: Option<(DefaultKeyedRateLimiter<IpAddr>, NonZeroU32)>,
}

impl Clients {
    pub fn new(proxies: &[IpNet], per_second: u32) -> Arc<Self> {
        let limit = NonZeroU32::new(per_second).map(|rate| {
            let burst = rate.saturating_mul(NonZeroU32::new(4).expect("not zero"));
            (RateLimiter::keyed(Quota::per_second(rate).allow_burst(burst)), rate.min(WEIGHT_OF_A_FORM))
        });
        Arc::new(Self { proxies: proxies.into(), limit })
    }

    fn admits(&self, client: IpAddr, method: &Method) -> bool {
        let Some((limiter, weight_of_a_form)) = &self.limit else { return true };
        if limiter.len() > CLIENTS_KEPT {
            limiter.retain_recent();
        }
        let weight = if method == Method::POST { *weight_of_a_form } else { NonZeroU32::MIN };
        matches!(limiter.check_key_n(&client, weight), Ok(Ok(())))
    }
}

pub async fn admit(State(clients): State<Arc<Clients>>, mut request: Request, next: Next) -> Response {
    let Some(ConnectInfo(peer)) = request.extensions().get::<ConnectInfo<SocketAddr>>() else {
        return next.run(request).await;
    };
    let lines = request.headers().get_all("x-forwarded-for").iter().filter_map(|line| line.to_str().ok());
    let client = address_of(peer.ip(), lines.flat_map(|line| line.split(',')), &clients.proxies);
    if needs_no_sign_in(request.uri().path()) && !clients.admits(client, request.method()) {
        let refusal = Error::refused(Code::RateLimited, "Too many requests from this address. Try again in a moment.");
        return ([(header::RETRY_AFTER, "1")], refusal).into_response();
    }
    request.extensions_mut().insert(ClientAddress(client));
    next.run(request).await
}

/// Omits `/healthz` and the assets, which are cheap to serve. A test checks this list against the route table.
fn needs_no_sign_in(path: &str) -> bool {
    ["/sign-in", "/invitation", "/docs", "/readyz", "/api/v1/openapi.json", "/api/v1/logins"]
        .iter()
        .any(|start| path.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
}

/// Each proxy appends its peer's address, so the client is the last address that is not a trusted proxy. IPv6 addresses
/// are reduced to their /64, because one client usually has the whole prefix.
fn address_of<'a>(peer: IpAddr, forwarded: impl DoubleEndedIterator<Item = &'a str>, proxies: &[IpNet]) -> IpAddr {
    let (mut client, mut earlier) = (peer.to_canonical(), forwarded.rev());
    while proxies.iter().any(|proxy| proxy.contains(&client))
        && let Some(Ok(address)) = earlier.next().map(|address| address.trim().parse::<IpAddr>())
    {
        client = address.to_canonical();
    }
    match client {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

pub fn network(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let single = |_| text.parse::<IpAddr>().map(IpNet::from);
    text.parse().or_else(single).map_err(|_| "must be an address or a network, such as 10.0.0.0/8".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_proxy_can_name_the_client() {
        let proxies = [network("10.0.0.0/8").unwrap()];
        let client =
            |peer: &str, header: &str| address_of(peer.parse().unwrap(), header.split(','), &proxies).to_string();
        assert_eq!(client("203.0.113.9", "198.51.100.1"), "203.0.113.9");
        assert_eq!(client("10.0.0.1", "198.51.100.1, 203.0.113.9, 10.0.0.2"), "203.0.113.9");
        assert_eq!(client("::ffff:10.0.0.1", "nonsense"), "10.0.0.1");
        assert_eq!(client("10.0.0.1", "2001:db8:0:1:a:b:c:d"), "2001:db8:0:1::");
    }
}
