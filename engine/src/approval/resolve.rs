//! The one resolution: what the tool says, then what the user says of the tool, then any loss, then the mode.

use super::{Mode, Policy, ToolApprovalDecision};

/// What happens to a call, and who decided so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resolution {
    pub policy: Policy,
    pub source: Source,
}

/// Whose word was the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Tool,
    /// `tools.approval`.
    User,
    /// The call would destroy something that cannot be saved.
    Loss,
    Mode,
}

/// Decides whether a call runs, asks or is refused. `user` is the tool's entry in `tools.approval`.
pub fn resolve(decision: &ToolApprovalDecision, user: Option<Policy>, mode: Mode) -> Resolution {
    let (policy, source) = match (decision.policy, user) {
        (Some(Policy::Deny), _) => (Policy::Deny, Source::Tool),
        (_, Some(Policy::Deny)) => (Policy::Deny, Source::User),
        (Some(policy), _) => (policy, Source::Tool),
        (None, _) if decision.overrides => (Policy::Prompt, Source::Tool),
        (None, Some(policy)) => (policy, Source::User),
        (None, None) if !decision.losses.is_empty() => (Policy::Prompt, Source::Loss),
        (None, None) if decision.sends && mode == Mode::AlwaysAsk => (Policy::Prompt, Source::Mode),
        (None, None) if decision.tier <= mode.limit() => (Policy::Allow, Source::Mode),
        (None, None) => (Policy::Prompt, Source::Mode),
    };
    Resolution { policy, source }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::Policy::{Allow, Deny, Prompt};
    use super::*;
    use crate::approval::Loss;
    use crate::approval::ToolTier::{self, Exec, Read, Write};

    const ANY: &[Option<Policy>] = &[None, Some(Allow), Some(Prompt), Some(Deny)];
    const TIERS: &[ToolTier] = &[Read, Write, Exec];

    #[test]
    fn the_truth_table_holds() {
        let plain = |tiers: &[ToolTier]| tiers.iter().map(|&tier| tier.into()).collect::<Vec<_>>();
        let with = |overrides, policy| {
            let decide = |tier| ToolApprovalDecision { overrides, policy, ..tier };
            plain(TIERS).into_iter().map(decide).collect::<Vec<_>>()
        };
        let every = ANY.iter().flat_map(|&policy| [with(false, policy), with(true, policy)]);
        let losses = vec![Loss::new("it is gone for good".into(), "rm x")];
        let losing = ToolApprovalDecision { losses, ..Write.into() };
        let table = [
            (vec![losing.clone()], &[None][..], [Prompt; 3]),
            (vec![losing], &[Some(Allow)], [Allow; 3]),
            (plain(&[Read]), &[None], [Allow, Allow, Allow]),
            (vec![ToolApprovalDecision::sending_to("a site")], &[None], [Prompt, Allow, Allow]),
            (plain(&[Write]), &[None], [Prompt, Allow, Allow]),
            (vec![Exec.into(), ToolApprovalDecision::default()], &[None], [Prompt, Prompt, Allow]),
            (plain(TIERS), &[Some(Allow)], [Allow; 3]),
            (plain(TIERS), &[Some(Prompt)], [Prompt; 3]),
            (with(true, None), &ANY[..3], [Prompt; 3]),
            (with(false, Some(Allow)), &ANY[..3], [Allow; 3]),
            (with(true, Some(Allow)), &ANY[..3], [Allow; 3]),
            (with(false, Some(Prompt)), &ANY[..3], [Prompt; 3]),
            (with(false, Some(Deny)), ANY, [Deny; 3]),
            (every.flatten().collect(), &[Some(Deny)], [Deny; 3]),
        ];
        for (decisions, users, expected) in table {
            for decision in &decisions {
                for &user in users {
                    let resolved = Mode::ALL.map(|mode| resolve(decision, user, mode).policy);
                    assert_eq!(resolved, expected, "{decision:?} with {user:?}");
                }
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn a_deny_always_wins_and_a_stricter_mode_never_allows_more(
            tier in select(TIERS), overrides: bool, policy in select(ANY), user in select(ANY),
        ) {
            let decision = ToolApprovalDecision { overrides, policy, ..tier.into() };
            let resolved = Mode::ALL.map(|mode| resolve(&decision, user, mode).policy);
            let denied = policy == Some(Deny) || user == Some(Deny);
            prop_assert!(resolved.iter().all(|policy| (*policy == Deny) == denied));
            prop_assert!(resolved.is_sorted_by(|stricter, looser| stricter >= looser));
        }
    }
}
