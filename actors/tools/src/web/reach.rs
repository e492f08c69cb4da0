//! What a request amounts to, by the address that it goes to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use omp_engine::approval::{ToolApprovalDecision, ToolTier};
use schemars::JsonSchema;
use serde::Deserialize;

// In rising order of the rights that a request needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    #[default]
    #[serde(alias = "")]
    Public,
    Private,
    // With the other addresses at which clouds hand out a machine's credentials.
    LinkLocal,
}

impl Reach {
    pub fn name(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Private => "private",
            Self::LinkLocal => "link-local",
        }
    }

    /// What can be told without a look-up. `host` is from a parsed URL, so an address has its usual spelling.
    pub fn of_host(host: &str) -> Self {
        if let Ok(address) = host.trim_matches(['[', ']']).parse() {
            return Self::of_address(address);
        }
        let name = host.trim_end_matches('.');
        match name.rsplit_once('.') {
            _ if ["metadata", "metadata.google.internal"].contains(&name) => Self::LinkLocal,
            None | Some((_, "localhost" | "local" | "internal" | "lan" | "arpa")) => Self::Private,
            Some(_) => Self::Public,
        }
    }

    pub fn of_address(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            // Alibaba's, Azure's and Oracle's metadata services are outside the link-local range.
            [169, 254, ..] | [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, 192] => {
                Self::LinkLocal
            }
            [0 | 10 | 127 | 224.., ..]
            | [100, 64..=127, ..]
            | [172, 16..=31, ..]
            | [192, 168, ..]
            | [192, 0, 0, _]
            | [198, 18 | 19, ..] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let carried = |high: u16, low: u16| {
            Self::of_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        };
        match address.segments() {
            // Then Amazon's and Google's metadata services.
            [0xfe80..=0xfebf, ..] | [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => Self::LinkLocal,
            // NAT64 and 6to4 lead to the IPv4 address that they carry.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
            [0 | 0x64, .., high, low] => carried(high, low).max(Self::Private),
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Private,
        }
    }

    /// What the gate is told of a request to `origin`.
    pub fn decision(self, origin: &str) -> ToolApprovalDecision {
        match self {
            // Not the bare origin, or the rule would still hold if the name came to lead to a private address.
            Self::Public => ToolApprovalDecision {
                scopes: vec![format!("{origin}/*")],
                ..ToolApprovalDecision::sending_to(&format!("`{origin}`"))
            },
            Self::Private => ToolApprovalDecision {
                reason: Some(format!("`{origin}` is on this machine or a private network")),
                scopes: vec![origin.to_owned()],
                ..ToolTier::Exec.into()
            },
            Self::LinkLocal => ToolApprovalDecision::warning(format!(
                "`{origin}` is a link-local or metadata address, where clouds hand out credentials"
            )),
        }
    }

    /// Whether a call that the gate passed with this reach may connect to where `needed` is. What was granted holds
    /// for the origin that the gate saw, and for no other that a redirect names.
    pub fn covers(self, needed: Self, same_origin: bool) -> bool {
        needed == Self::Public || (same_origin && needed <= self)
    }
}

#[cfg(test)]
mod tests {
    use omp_engine::approval::Policy::{Allow, Prompt};
    use omp_engine::approval::{Mode, resolve};

    use super::Reach::{LinkLocal, Private, Public};
    use super::*;

    #[test]
    fn a_host_is_judged_by_where_it_leads() {
        let public = "example.com 8.8.8.8 172.32.0.1 100.128.0.1 [2606:4700::1] [64:ff9b::808:808] \
                      localhost.example.com";
        let private = "localhost localhost. a.localhost wiki nas.local 127.0.0.1 127.9.9.9 0.0.0.0 \
                       10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 255.255.255.255 [::1] [::] \
                       [fd12::1] [::ffff:7f00:1] [2002:a00:1::] [64:ff9b::a00:1] [::808:808]";
        let link_local = "169.254.169.254 169.254.0.1 [fe80::1] [::ffff:a9fe:a9fe] [fd00:ec2::254] \
                          [64:ff9b::a9fe:a9fe] 100.100.100.200 metadata.google.internal.";
        for (hosts, reach) in [(public, Public), (private, Private), (link_local, LinkLocal)] {
            hosts.split(' ').for_each(|host| assert_eq!(Reach::of_host(host), reach, "{host}"));
        }
    }

    #[test]
    fn a_private_address_is_exec_tier_and_a_link_local_one_always_asks() {
        let by_mode = |reach: Reach, user| {
            Mode::ALL.map(|mode| resolve(&reach.decision("origin"), user, mode).policy)
        };
        assert_eq!(by_mode(Public, None), [Prompt, Allow, Allow]);
        assert_eq!(by_mode(Public, Some(Allow)), [Allow; 3]);
        assert_eq!(by_mode(Private, None), [Prompt, Prompt, Allow]);
        assert_eq!(by_mode(LinkLocal, None), [Prompt; 3]);
        assert_eq!(by_mode(LinkLocal, Some(Allow)), [Prompt; 3]);
    }

    #[test]
    fn neither_a_redirect_nor_a_look_up_gains_rights() {
        assert!(Public.covers(Public, false) && Private.covers(Private, true));
        assert!(!Public.covers(Private, true) && !Private.covers(LinkLocal, true));
        assert!(!Private.covers(Private, false) && !LinkLocal.covers(LinkLocal, false));
    }
}
