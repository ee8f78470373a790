package deploy

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

type service struct {
	Ports       []string
	Command     []string
	Environment map[string]string
}

func readServices(t *testing.T) map[string]service {
	t.Helper()
	data, err := os.ReadFile("../docker-compose.yml")
	if err != nil {
		t.Fatal(err)
	}
	var compose struct{ Services map[string]service }
	if err := yaml.Unmarshal(data, &compose); err != nil {
		t.Fatal(err)
	}
	return compose.Services
}

func TestComposeRunsTheScriptsThatTheSandboxRuns(t *testing.T) {
	services := readServices(t)
	for name, embedded := range map[string]string{"shop": Shop, "workload": Workload} {
		match := regexp.MustCompile(`-i /deploy/(\S+)`).FindStringSubmatch(strings.Join(services[name].Command, " "))
		if match == nil {
			t.Fatalf("service %s runs no script", name)
		}
		if script, err := os.ReadFile(match[1]); err != nil || string(script) != embedded {
			t.Errorf("service %s runs %s, which is not the embedded script: %v", name, match[1], err)
		}
	}
}

func TestComposeUsesTheLoginThatTheShopCreates(t *testing.T) {
	if statement := "CREATE LOGIN " + ReaderLogin + " WITH PASSWORD = '" + ReaderPassword + "'"; !strings.Contains(Shop, statement) {
		t.Errorf("shop.sql lacks %s", statement)
	}
	if got := readServices(t)["ctcast"].Environment["CTCAST_SOURCE_PASSWORD"]; got != ReaderPassword {
		t.Errorf("the password in compose is %q", got)
	}
}

func TestComposePublishesPortsOnLoopbackOnly(t *testing.T) {
	published := 0
	for name, s := range readServices(t) {
		for _, port := range s.Ports {
			published++
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("service %s publishes %s", name, port)
			}
		}
	}
	if published != 3 {
		t.Errorf("%d ports are published, want the database's, Kafka's and the registry's", published)
	}
}
