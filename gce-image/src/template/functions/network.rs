//! IPv4 and IPv6 address ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::{Call, Function};
use crate::template::fault::Fault;
use crate::template::value::Value;

/// Packer's own limit, for IPv6 too.
const MOST_NEW_BITS: u8 = 32;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("cidrhost", 2..=2, cidrhost),
    Function::new("cidrnetmask", 1..=1, |call| {
        Ok(network(call)?.netmask().to_string().into())
    }),
    Function::new("cidrsubnet", 3..=3, cidrsubnet),
    Function::new("cidrsubnets", 1..=usize::MAX, cidrsubnets),
];

/// The first argument. `IpNet`'s own parser would take `010.0.0.0`, which some read as octal.
fn network(call: &Call<'_>) -> Result<IpNet, Fault> {
    let text = call.text(0)?;
    text.split_once('/')
        .filter(|(_, length)| !length.starts_with('+'))
        .and_then(|(address, length)| IpNet::new(address.parse().ok()?, length.parse().ok()?).ok())
        .map(|network| network.trunc())
        .ok_or_else(|| Fault::invalid(format!("{text:?} is not a range such as 10.0.0.0/16")))
}

/// How far the last address is from the first.
fn last_offset(network: IpNet) -> u128 {
    match network.hostmask() {
        IpAddr::V4(mask) => mask.to_bits().into(),
        IpAddr::V6(mask) => mask.to_bits(),
    }
}

fn address_at(network: IpNet, offset: u128) -> Option<IpAddr> {
    (offset <= last_offset(network)).then(|| match network.network() {
        IpAddr::V4(first) => Ipv4Addr::from_bits(first.to_bits() | offset as u32).into(),
        IpAddr::V6(first) => Ipv6Addr::from_bits(first.to_bits() | offset).into(),
    })
}

/// The first subnet whose prefix is longer by as many bits as the argument says.
fn first_subnet(call: &Call<'_>, network: IpNet, index: usize, fewest: u8) -> Result<IpNet, Fault> {
    let most = MOST_NEW_BITS.min(network.max_prefix_len() - network.prefix_len());
    let bits = call.integer(index)?;
    u8::try_from(bits)
        .ok()
        .filter(|bits| (fewest..=most).contains(bits))
        .and_then(|bits| IpNet::new(network.addr(), network.prefix_len() + bits).ok())
        .ok_or_else(|| {
            Fault::invalid(format!(
                "{network} can be extended by {fewest} to {most} bits; argument {} is {bits}",
                index + 1
            ))
        })
}

/// A negative number counts from the end.
fn cidrhost(call: &Call<'_>) -> Result<Value, Fault> {
    let (network, number) = (network(call)?, call.integer(1)?);
    let distance = u128::from(number.unsigned_abs());
    let offset = match number {
        0.. => Some(distance),
        _ => last_offset(network).checked_sub(distance - 1),
    };
    offset
        .and_then(|offset| address_at(network, offset))
        .map(|address| address.to_string().into())
        .ok_or_else(|| Fault::invalid(format!("{network} has no host number {number}")))
}

fn cidrsubnet(call: &Call<'_>) -> Result<Value, Fault> {
    let network = network(call)?;
    let (first, number) = (first_subnet(call, network, 1, 0)?, call.integer(2)?);
    let length = first.prefix_len();
    u128::try_from(number)
        .ok()
        .filter(|number| number >> (length - network.prefix_len()) == 0)
        .and_then(|number| address_at(network, number * last_offset(first) + number))
        .map(|address| format!("{address}/{length}").into())
        .ok_or_else(|| Fault::invalid(format!("{network} has no /{length} number {number}")))
}

/// Each subnet starts at the first boundary of its size after the one before.
fn cidrsubnets(call: &Call<'_>) -> Result<Value, Fault> {
    let network = network(call)?;
    let mut free = Some(0_u128);
    let mut subnets = Vec::new();
    for index in 1..call.arguments.len() {
        let first = first_subnet(call, network, index, 1)?;
        let (length, size) = (first.prefix_len(), last_offset(first) + 1);
        let start = free.and_then(|free| free.checked_next_multiple_of(size));
        let Some(address) = start.and_then(|start| address_at(network, start)) else {
            return Err(Fault::invalid(format!(
                "{network} has no room left for the /{length} of argument {}",
                index + 1
            )));
        };
        subnets.push(format!("{address}/{length}").into());
        free = start.and_then(|start| start.checked_add(size));
    }
    Ok(Value::list(subnets))
}

#[cfg(test)]
mod tests {
    use crate::template::functions::testing::Folder;

    #[test]
    fn the_whole_address_space_can_be_divided() {
        let folder = Folder::new();
        assert_eq!(folder.text(r#"cidrsubnets("::/0", 1, 1)[1]"#), "8000::/1");
        assert_eq!(
            folder.text(r#"cidrsubnets("0.0.0.0/0", 2, 1)[1]"#),
            "128.0.0.0/1"
        );
        folder.assert_refuses(r#"cidrsubnets("::/0", 1, 1, 1)"#, "the /1 of argument 4");
        folder.assert_refuses(r#"cidrsubnet("::/0", 0, 2)"#, "no /0 number 2");
    }
}
