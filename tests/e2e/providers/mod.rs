//! Choosing a model, and talking to its server.

pub mod clouds;
pub mod cost;
pub mod model_choice;
pub mod network_faults;
pub mod requests;
pub mod sign_in;
