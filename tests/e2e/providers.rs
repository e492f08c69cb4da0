use crate::scenario;

#[test]
fn a_command_that_needs_no_model_reaches_no_server() {
    let omp = scenario([]).with_file("a.txt", "hello").in_repository();
    assert_eq!(omp.run(["sessions", "--json"]).ok().json(), omp_test_support::json!([]));
    assert!(omp.requests().is_empty() && omp.model.other_requests().is_empty());
}
