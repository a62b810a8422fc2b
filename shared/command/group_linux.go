package command

import "syscall"

// ownGroup lets a command be killed together with its children, and ends it if its worker is killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
