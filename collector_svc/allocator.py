"""Has glibc give freed memory back to the system. With another C library, these do nothing."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MIB = 1024 * 1024

_library = ctypes.CDLL(None)
_is_glibc = hasattr(_library, "gnu_get_libc_version")


def return_large_buffers() -> None:
    """It otherwise learns to keep freed buffers of up to 32 MiB, and does so for each thread."""
    if _is_glibc:
        _library.mallopt(_M_MMAP_THRESHOLD, 4 * _MIB)
        _library.mallopt(_M_TRIM_THRESHOLD, 16 * _MIB)


def return_free_memory() -> None:
    """For after something large that came in small pieces. It takes some milliseconds."""
    if _is_glibc:
        _library.malloc_trim(0)
