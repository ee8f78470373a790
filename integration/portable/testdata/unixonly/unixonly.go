package unixonly

import "syscall"

func signal() syscall.Signal { return syscall.SIGSTOP }
