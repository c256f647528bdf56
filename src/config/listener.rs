//! Where and how the page, the API and the metrics are served.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use tokio_rustls::TlsAcceptor;

use crate::output::http::PublicUrl;

pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 9216);

pub struct Listener {
    pub address: SocketAddr,
    pub public_url: Option<PublicUrl>,
    pub tls: Option<TlsAcceptor>,
}

/// Where the page is from this machine, with a last `/`.
pub fn local_address(mut bound: SocketAddr, has_tls: bool) -> String {
    if bound.ip().is_unspecified() {
        bound.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("{}://{bound}/", if has_tls { "https" } else { "http" })
}
