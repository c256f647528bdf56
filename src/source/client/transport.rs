//! Opens the byte stream to a server: TCP, TLS or a socket file.

use mongodb::options::{ServerAddress, TlsOptions};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::ServerName;

use super::Error;
use super::target::Address;

const DEFAULT_PORT: u16 = 27017;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// The stream, and whether its other end is on this machine.
pub(super) async fn connect(
    address: &Address,
    tls: Option<&TlsOptions>,
) -> Result<(Box<dyn Stream>, bool), Error> {
    let (host, port) = match &address.0 {
        ServerAddress::Tcp { host, port } => (host.as_str(), port.unwrap_or(DEFAULT_PORT)),
        #[cfg(unix)]
        ServerAddress::Unix { path } => {
            return Ok((Box::new(tokio::net::UnixStream::connect(path).await?), true));
        }
        _ => return Err(Error::Network("this kind of address is not supported".to_owned())),
    };
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    let peer = stream.peer_addr()?.ip();
    let is_local = peer.is_loopback() || peer == stream.local_addr()?.ip();
    let Some(options) = tls else { return Ok((Box::new(stream), is_local)) };

    let failed = |reason: String| Error::Network(format!("TLS failed: {reason}"));
    let name = ServerName::try_from(host.to_owned()).map_err(|error| failed(error.to_string()))?;
    let connector = super::tls::connector(options).map_err(failed)?;
    let stream = connector.connect(name, stream).await.map_err(|error| failed(error.to_string()))?;
    Ok((Box::new(stream), is_local))
}
