//! A frozen client of release 0.1.0: whatever was written against it must keep working.
//!
//! Most of it is checked by compiling. If a change breaks something here, mend the change and not
//! this folder. `test_python.py` does the same for the Python package.

mod options;
mod signatures;
mod types;
