//! The calls into the system's libpcap, which is loaded when a filter first needs it. They are as pcap(3PCAP) has them.
//!
//! Errors are libpcap's own text.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use libloading::Library;

/// Most systems have the first, and Debian has the second.
const LIBRARY_NAMES: [&str; 4] = [
    "libpcap.so.1",
    "libpcap.so.0.8",
    "libpcap.so",
    "libpcap.A.dylib",
];

const ERROR_BUFFER_BYTES: usize = 256;

/// These three are as tcpdump has them by default.
const SNAP_LEN: u32 = 256 << 10;
const OPTIMIZE: c_int = 1;
const NETMASK: u32 = 0;

static API: LazyLock<Option<Api>> = LazyLock::new(Api::load);

/// An instruction of classic BPF.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Instruction {
    pub code: u16,
    /// How many instructions a jump skips if its test holds, and if it doesn't.
    pub skip_if_true: u8,
    pub skip_if_false: u8,
    pub operand: u32,
}

/// `struct bpf_program`.
#[repr(C)]
struct RawProgram {
    len: c_uint,
    instructions: *mut Instruction,
}

/// `struct pcap_pkthdr`.
#[repr(C)]
struct PacketHeader {
    time: libc::timeval,
    captured_len: u32,
    wire_len: u32,
}

type RawHandle = *mut c_void;

/// The functions, without `pcap_` before their names.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Api {
    fopen_offline: unsafe extern "C" fn(*mut libc::FILE, *mut c_char) -> RawHandle,
    open_live: unsafe extern "C" fn(*const c_char, c_int, c_int, c_int, *mut c_char) -> RawHandle,
    datalink: unsafe extern "C" fn(RawHandle) -> c_int,
    set_datalink: unsafe extern "C" fn(RawHandle, c_int) -> c_int,
    compile: unsafe extern "C" fn(RawHandle, *mut RawProgram, *const c_char, c_int, u32) -> c_int,
    freecode: unsafe extern "C" fn(*mut RawProgram),
    setfilter: unsafe extern "C" fn(RawHandle, *mut RawProgram) -> c_int,
    fileno: unsafe extern "C" fn(RawHandle) -> c_int,
    geterr: unsafe extern "C" fn(RawHandle) -> *const c_char,
    close: unsafe extern "C" fn(RawHandle),
    offline_filter:
        unsafe extern "C" fn(*const RawProgram, *const PacketHeader, *const u8) -> c_int,
    _library: Library,
}

/// `None` if the system has no libpcap.
pub fn api() -> Option<&'static Api> {
    API.as_ref()
}

impl Api {
    fn load() -> Option<Self> {
        // SAFETY: libpcap runs nothing of note when it is loaded. Each type is that of the function in pcap.h, and the
        // library is kept for as long as the functions are.
        unsafe {
            let library = LIBRARY_NAMES
                .iter()
                .find_map(|&name| Library::new(name).ok())?;
            Some(Self {
                fopen_offline: *library.get("pcap_fopen_offline").ok()?,
                open_live: *library.get("pcap_open_live").ok()?,
                datalink: *library.get("pcap_datalink").ok()?,
                set_datalink: *library.get("pcap_set_datalink").ok()?,
                compile: *library.get("pcap_compile").ok()?,
                freecode: *library.get("pcap_freecode").ok()?,
                setfilter: *library.get("pcap_setfilter").ok()?,
                fileno: *library.get("pcap_fileno").ok()?,
                geterr: *library.get("pcap_geterr").ok()?,
                close: *library.get("pcap_close").ok()?,
                offline_filter: *library.get("pcap_offline_filter").ok()?,
                _library: library,
            })
        }
    }

    /// Compiles for a file of this link type and byte order. libpcap is shown such a file's header, since it compiles
    /// some filters differently for files, and has its own numbers for some link types.
    #[cfg(unix)]
    pub fn compile_for_file(
        &'static self,
        expression: &str,
        link: u16,
        is_big_endian: bool,
    ) -> Result<Program, String> {
        const MAGIC: u32 = 0xa1b2_c3d4;
        // Version 2.4 is two 16-bit numbers.
        let mut header = if is_big_endian {
            [MAGIC, 0x0002_0004, 0, 0, SNAP_LEN, link.into()].map(u32::to_be)
        } else {
            [MAGIC, 0x0004_0002, 0, 0, SNAP_LEN, link.into()].map(u32::to_le)
        };
        // SAFETY: the pointer and the length describe `header`, which outlives the handle and so the stream.
        let stream = unsafe {
            libc::fmemopen(
                header.as_mut_ptr().cast(),
                size_of_val(&header),
                c"rb".as_ptr(),
            )
        };
        if stream.is_null() {
            return Err(std::io::Error::last_os_error().to_string());
        }
        // SAFETY: the stream is open. The handle takes it over, and if there is no handle it is still ours.
        let handle = self
            .open(|error| unsafe { (self.fopen_offline)(stream, error) })
            .inspect_err(|_| unsafe {
                libc::fclose(stream);
            })?;
        handle.compile(expression)
    }

    #[cfg(not(unix))]
    pub fn compile_for_file(&'static self, _: &str, _: u16, _: bool) -> Result<Program, String> {
        Err("filters need a Unix system".into())
    }

    /// Opens an interface, without making it promiscuous.
    #[cfg(target_os = "linux")]
    pub fn open_interface(&'static self, name: &str) -> Result<Handle, String> {
        let name = CString::new(name).map_err(|error| error.to_string())?;
        let (is_promiscuous, timeout_ms) = (0, 1_000);
        // SAFETY: the name is a live C string.
        self.open(|error| unsafe {
            (self.open_live)(
                name.as_ptr(),
                SNAP_LEN as c_int,
                is_promiscuous,
                timeout_ms,
                error,
            )
        })
    }

    /// `open` is given the buffer for its error.
    fn open(&'static self, open: impl FnOnce(*mut c_char) -> RawHandle) -> Result<Handle, String> {
        let mut error = [0u8; ERROR_BUFFER_BYTES];
        let raw = open(error.as_mut_ptr().cast());
        if raw.is_null() {
            let text = CStr::from_bytes_until_nul(&error).unwrap_or_default();
            return Err(text.to_string_lossy().into_owned());
        }
        Ok(Handle { api: self, raw })
    }
}

/// An open `pcap_t`.
pub struct Handle {
    api: &'static Api,
    raw: RawHandle,
}

impl Handle {
    pub fn compile(&self, expression: &str) -> Result<Program, String> {
        let expression = CString::new(expression).map_err(|error| error.to_string())?;
        let mut raw = RawProgram {
            len: 0,
            instructions: std::ptr::null_mut(),
        };
        // SAFETY: the handle is open, and the expression is a live C string. After a success `raw` describes libpcap's
        // own instructions, which are copied before they are freed.
        unsafe {
            self.check((self.api.compile)(
                self.raw,
                &raw mut raw,
                expression.as_ptr(),
                OPTIMIZE,
                NETMASK,
            ))?;
            let instructions =
                std::slice::from_raw_parts(raw.instructions, raw.len as usize).into();
            (self.api.freecode)(&raw mut raw);
            Ok(Program {
                api: self.api,
                instructions,
            })
        }
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        if status >= 0 {
            return Ok(());
        }
        // SAFETY: an open handle's error is a C string within it.
        let text = unsafe { CStr::from_ptr((self.api.geterr)(self.raw)) };
        Err(text.to_string_lossy().into_owned())
    }
}

#[cfg(target_os = "linux")]
impl Handle {
    pub fn link(&self) -> c_int {
        // SAFETY: the handle is open.
        unsafe { (self.api.datalink)(self.raw) }
    }

    pub fn set_link(&self, link: c_int) -> Result<(), String> {
        // SAFETY: the handle is open.
        self.check(unsafe { (self.api.set_datalink)(self.raw, link) })
    }

    /// Has libpcap put the program on its socket, and returns that socket.
    pub fn attach(&self, program: &Program) -> Result<std::os::fd::BorrowedFd<'_>, String> {
        // SAFETY: libpcap copies the program and doesn't change it. The socket is open for as long as the handle is.
        unsafe {
            self.check((self.api.setfilter)(self.raw, &mut program.raw()))?;
            Ok(std::os::fd::BorrowedFd::borrow_raw((self.api.fileno)(
                self.raw,
            )))
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { (self.api.close)(self.raw) }
    }
}

/// A compiled filter.
pub struct Program {
    api: &'static Api,
    instructions: Box<[Instruction]>,
}

impl Program {
    fn raw(&self) -> RawProgram {
        RawProgram {
            len: self.instructions.len() as c_uint,
            instructions: self.instructions.as_ptr().cast_mut(),
        }
    }

    #[inline]
    pub fn accepts(&self, frame: &[u8], wire_len: u32) -> bool {
        let header = PacketHeader {
            time: libc::timeval {
                tv_sec: 0,
                tv_usec: 0,
            },
            captured_len: frame.len() as u32,
            wire_len,
        };
        // SAFETY: libpcap compiled the program, and reads no further into the frame than `captured_len`.
        unsafe { (self.api.offline_filter)(&self.raw(), &header, frame.as_ptr()) != 0 }
    }
}
