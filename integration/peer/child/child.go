// Package child runs programs that must not outlive the test that started them.
package child

import (
	"fmt"
	"net"
	"os/exec"
)

// Command is exec.Command, except that on Linux the program is killed if this
// process dies first, as it does when a test panics or times out.
func Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = dieWithParent()
	return cmd
}

// FreeAddrs returns distinct loopback addresses that were free a moment ago,
// for programs that must know their ports before they start.
func FreeAddrs(n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		defer func() { _ = listener.Close() }()
		addrs[i] = listener.Addr().String()
	}
	return addrs, nil
}
