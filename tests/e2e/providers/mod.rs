//! Choosing a model, and talking to its server.

pub mod catalogue;
pub mod clouds;
pub mod cost;
pub mod dialects;
pub mod model_choice;
pub mod network_faults;
pub mod non_answers;
pub mod refusals;
pub mod requests;
pub mod sign_in;
