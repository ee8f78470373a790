// Package containers runs SQL Server and Kafka in Docker, on loopback ports.
package containers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/ctcast/ctcast/integration/peer/child"
	"github.com/ctcast/ctcast/integration/peer/kafka"
)

const (
	sqlServerImage = "mcr.microsoft.com/mssql/server:2022-latest"
	kafkaImage     = "apache/kafka:4.1.0"
	startTimeout   = 5 * time.Minute
)

// Server is a running container.
type Server struct {
	addr      string
	container testcontainers.Container
}

// Addr returns a sqlserver:// URL for SQL Server, and a host and port for Kafka.
func (s *Server) Addr() string { return s.addr }

// Close removes the container.
func (s *Server) Close() error { return testcontainers.TerminateContainer(s.container) }

// SQLServer starts the Developer edition with its Agent, which runs the capture
// job. Starting it accepts Microsoft's licence terms for that edition.
func SQLServer(ctx context.Context) (*Server, error) {
	addrs, err := child.FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	password := "aA1-" + rand.Text()
	server, err := run(ctx, sqlServerImage, addrs[0], "1433/tcp", "Recovery is complete.", map[string]string{
		"ACCEPT_EULA":         "Y",
		"MSSQL_PID":           "Developer",
		"MSSQL_AGENT_ENABLED": "true",
		"MSSQL_SA_PASSWORD":   password,
	})
	if err != nil {
		return nil, err
	}
	login := url.URL{Scheme: "sqlserver", User: url.UserPassword("sa", password), Host: addrs[0], RawQuery: "encrypt=disable"}
	server.addr = login.String()
	return server, nil
}

// Kafka starts a one-node cluster with the settings of package kafka.
func Kafka(ctx context.Context) (*Server, error) {
	addrs, err := child.FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{
		"KAFKA_LISTENERS":                "PLAINTEXT://:9092,CONTROLLER://localhost:9093,INSIDE://localhost:9094",
		"KAFKA_ADVERTISED_LISTENERS":     "PLAINTEXT://" + addrs[0] + ",INSIDE://localhost:9094",
		"KAFKA_CONTROLLER_QUORUM_VOTERS": "1@localhost:9093",
		// The broker sends transaction markers to itself, and cannot reach the host's port.
		"KAFKA_INTER_BROKER_LISTENER_NAME": "INSIDE",
	}
	for name, value := range kafka.Settings() {
		variables["KAFKA_"+strings.ToUpper(strings.ReplaceAll(name, ".", "_"))] = value
	}
	variables["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"] += ",INSIDE:PLAINTEXT"
	server, err := run(ctx, kafkaImage, addrs[0], "9092/tcp", "Kafka Server started", variables)
	if err != nil {
		return nil, err
	}
	if err := kafka.AwaitReady(ctx, server.addr); err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return server, nil
}

// run starts an image with its port published at addr, and waits for a log line.
func run(ctx context.Context, image, addr, port, ready string, variables map[string]string) (*Server, error) {
	host, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	started, err := testcontainers.Run(ctx, image,
		testcontainers.WithEnv(variables),
		testcontainers.WithExposedPorts(port),
		testcontainers.WithHostConfigModifier(func(config *container.HostConfig) {
			config.PortBindings = network.PortMap{
				network.MustParsePort(port): {{HostIP: host.Addr(), HostPort: strconv.Itoa(int(host.Port()))}},
			}
		}),
		testcontainers.WithWaitStrategyAndDeadline(startTimeout, wait.ForLog(ready).WithStartupTimeout(startTimeout)),
	)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s (is Docker running?): %w", image, err),
			testcontainers.TerminateContainer(started))
	}
	return &Server{addr: addr, container: started}, nil
}
