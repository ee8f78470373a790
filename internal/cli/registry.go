package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/schema"
)

// registry returns the one of --registry. That may be left out for a pipeline
// that publishes JSON, so its absence is an error only once a schema is needed.
func (a *app) registry() (producer.Registry, error) {
	if a.settings.Registry == "" {
		return noRegistry{}, nil
	}
	if a.registries == nil {
		return a.newRegistry()
	}
	// Pipelines with the same settings share a client, and so its connections, tokens and quota.
	key := fmt.Sprintf("%q %#v", a.settings.Registry, a.settings.RegistryLogin)
	if shared, found := a.registries.Load(key); found {
		return shared.(producer.Registry), nil
	}
	registry, err := a.newRegistry()
	if err == nil {
		a.registries.Store(key, registry)
	}
	return registry, err
}

func (a *app) newRegistry() (producer.Registry, error) {
	transport, err := a.settings.RegistryLogin.Transport(a.settings.Registry, "--registry")
	if err != nil {
		return nil, UsageError(err)
	}
	registry, err := schema.NewRegistry(a.settings.Registry, schema.WithTransport(transport))
	if err != nil {
		return nil, UsageError(err)
	}
	return registry, nil
}

type noRegistry struct{}

func errNoRegistry() error {
	return UsageError(errors.New("missing --registry (schema registry, as http://host:8081), which a pipeline that publishes Avro needs"))
}

func (noRegistry) Ping(context.Context) error                  { return nil }
func (noRegistry) Schema(context.Context, int) (string, error) { return "", errNoRegistry() }

func (noRegistry) Register(context.Context, string, string) (int, error) { return 0, errNoRegistry() }
