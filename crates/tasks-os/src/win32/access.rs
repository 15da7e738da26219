//! Who owns a file or a pipe, and who may use it.

use std::{
    ffi::c_void,
    io,
    os::windows::io::{AsHandle, AsRawHandle},
    ptr,
    sync::OnceLock,
};

use windows_sys::Win32::{
    Foundation::LocalFree,
    Security::{
        ACCESS_ALLOWED_ACE,
        Authorization::{
            ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
            GetSecurityInfo, SDDL_REVISION_1, SE_FILE_OBJECT,
        },
        DACL_SECURITY_INFORMATION, GetAce, GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID,
        SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
    },
    System::Threading::{GetCurrentProcess, OpenProcessToken},
};

use super::{check, from_wide, own, wide};

/// The system itself, administrators, and "whoever creates or owns it". Like root, they do not
/// count as other users.
const TRUSTED: [&str; 4] = ["S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"];
const ACCESS_ALLOWED_ACE_TYPE: u8 = 0;

/// Memory that Windows allocated for us.
struct Allocated(*mut c_void);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: it came from `LocalAlloc`, or is null.
        unsafe { LocalFree(self.0) };
    }
}

/// Calls `create` with the attributes of an object that this user owns and nobody else may use. A
/// folder passes that on to all that is made in it.
pub(crate) fn private<T>(
    create: impl FnOnce(&SECURITY_ATTRIBUTES) -> io::Result<T>,
) -> io::Result<T> {
    let user = user()?;
    let text = wide(format!("O:{user}D:P(A;OICI;FA;;;{user})"));
    let mut descriptor = Allocated(ptr::null_mut());
    // SAFETY: the text ends in NUL.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            ptr::null_mut(),
        )
    })?;
    create(&SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: 0,
    })
}

/// Who may use a file or a pipe.
pub(crate) struct Access {
    pub(crate) is_own: bool,
    pub(crate) is_open_to_others: bool,
}

impl Access {
    pub(crate) fn of(object: impl AsHandle) -> io::Result<Self> {
        let (mut owner, mut list, mut descriptor) =
            (ptr::null_mut(), ptr::null_mut(), Allocated(ptr::null_mut()));
        let (handle, user) = (object.as_handle().as_raw_handle(), user()?);
        let wanted = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
        // SAFETY: the owner, the list and its entries point into the descriptor, which outlives them.
        unsafe {
            let (group, audits) = (ptr::null_mut(), ptr::null_mut());
            match GetSecurityInfo(
                handle,
                SE_FILE_OBJECT,
                wanted,
                &mut owner,
                group,
                &mut list,
                audits,
                &mut descriptor.0,
            ) {
                0 => {}
                code => return Err(io::Error::from_raw_os_error(code.cast_signed())),
            }
            // With no list at all, everyone may.
            let mut is_open_to_others = list.is_null();
            for index in 0..list.as_ref().map_or(0, |list| list.AceCount) {
                let mut entry = ptr::null_mut();
                check(GetAce(list, index.into(), &mut entry))?;
                let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
                if (*entry).Header.AceType == ACCESS_ALLOWED_ACE_TYPE {
                    let allowed = text_of((&raw mut (*entry).SidStart).cast())?;
                    is_open_to_others |= allowed != user && !TRUSTED.contains(&&*allowed);
                }
            }
            Ok(Self { is_own: text_of(owner)? == user, is_open_to_others })
        }
    }
}

/// This user's id, such as `S-1-5-21-…-1001`.
fn user() -> io::Result<&'static str> {
    static USER: OnceLock<String> = OnceLock::new();
    if let Some(user) = USER.get() {
        return Ok(user);
    }
    let (mut token, mut buffer, mut size) = (ptr::null_mut(), [0_usize; 32], 0);
    // SAFETY: the token is new. The buffer is aligned, and has room for the longest id.
    let user = unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let (token, room) = (own(token)?, size_of_val(&buffer) as u32);
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            buffer.as_mut_ptr().cast(),
            room,
            &mut size,
        ))?;
        text_of((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid)?
    };
    Ok(USER.get_or_init(|| user))
}

/// # Safety
/// `id` must be valid.
unsafe fn text_of(id: PSID) -> io::Result<String> {
    let mut text = ptr::null_mut();
    // SAFETY: the text that comes back ends in NUL, and is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(id, &mut text))?;
        let _allocated = Allocated(text.cast());
        Ok(from_wide(text))
    }
}
