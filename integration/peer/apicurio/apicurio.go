// Package apicurio runs Apicurio Registry on loopback, with its data in memory.
package apicurio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/peer/child"
)

// Server is a running registry.
type Server struct {
	url    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs the registry's runner jar, and waits until it has taken the level
// BACKWARD, which is Confluent's default. It needs Java on the PATH.
func Start(ctx context.Context, jar string) (*Server, error) {
	addrs, err := child.FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(addrs[0])
	if err != nil {
		return nil, err
	}
	s := &Server{url: "http://" + addrs[0] + "/apis/ccompat/v6", exited: make(chan struct{})}
	s.cmd = child.Command("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dquarkus.http.host="+host, "-Dquarkus.http.port="+port,
		// Its database fails registrations that come at once. A single connection
		// would prevent that too, but a test of compatibility needs two.
		"-Dquarkus.thread-pool.max-threads=1",
		"-jar", jar)
	var log bytes.Buffer
	s.cmd.Stdout, s.cmd.Stderr = &log, &log
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = s.cmd.Wait() // it ends only by failing or being killed
		close(s.exited)
	}()
	if err := s.setLevel(ctx); err != nil {
		err = errors.Join(err, s.Close())
		return nil, fmt.Errorf("the registry did not become ready: %w; its log:\n%s", err, &log)
	}
	return s, nil
}

func (s *Server) setLevel(ctx context.Context) error {
	client, err := sr.NewClient(sr.URLs(s.url))
	if err != nil {
		return err
	}
	for {
		err := client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatBackward})[0].Err
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return err
		case <-ctx.Done():
			return err
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Addr returns the URL of the registry's Confluent-compatible API.
func (s *Server) Addr() string { return s.url }

// Close kills the registry, and so ends its data.
func (s *Server) Close() error {
	if err := s.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-s.exited
	return nil
}
