package connectorconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/internal/cli/config"
)

// resource has the fields of Strimzi's KafkaConnector and KafkaConnect, and of Kubernetes' List.
type resource struct {
	Kind     string
	Items    []resource
	Metadata struct {
		Name, Namespace string
		Labels          map[string]string
	}
	Spec yaml.Node
}

type resourceSpec struct {
	Class              string
	BootstrapServers   string `yaml:"bootstrapServers"`
	OffsetStorageTopic string `yaml:"offsetStorageTopic"`
	Config             map[string]yaml.Node
}

var helmAction = regexp.MustCompile(`\{\{-?\s*(\.Values|\.Release|if|include|range|define)\b`)

// parseYAML reads Kubernetes resources, of which it passes over all but Strimzi's two kinds.
// A document without a kind is a mapping of properties.
func parseYAML(text string) (doc document, err error) {
	if helmAction.MatchString(text) {
		return doc, errors.New("it is a Helm template; give the output of `helm template`, or of `kubectl get kafkaconnector -o yaml`")
	}
	roots, err := config.ParseDocuments(text)
	if err != nil {
		return doc, err
	}
	var resources []resource
	for _, root := range roots {
		var r resource
		var members map[string]yaml.Node
		if err := cmp.Or(decode(root, &members), decode(root, &r)); err != nil {
			return doc, err
		}
		resources = append(append(resources, r), r.Items...)
		if r.Kind == "" {
			own, err := scalars(members)
			if err != nil {
				return doc, err
			}
			doc.connectors = append(doc.connectors, Definition{Own: own})
		}
	}
	return doc, doc.addResources(resources)
}

func (doc *document) addResources(resources []resource) error {
	var clusters []resource
	for _, r := range resources {
		if r.Kind != "KafkaConnect" {
			continue
		}
		spec, given, err := r.spec()
		if err != nil {
			return err
		}
		// These are Strimzi's defaults.
		worker := Properties{
			"bootstrap.servers": spec.BootstrapServers, "key.converter": jsonConverter, "value.converter": jsonConverter,
			"offset.storage.topic": cmp.Or(spec.OffsetStorageTopic, "connect-cluster-offsets"),
		}
		maps.Copy(worker, given)
		clusters, doc.workers = append(clusters, r), append(doc.workers, worker)
	}
	for _, r := range resources {
		if r.Kind != "KafkaConnector" {
			continue
		}
		spec, own, err := r.spec()
		if err != nil {
			return err
		}
		if spec.Class == "" || len(own) == 0 {
			return errors.New("a KafkaConnector lacks spec.class or spec.config; check its indentation")
		}
		own["name"], own["connector.class"] = r.Metadata.Name, spec.Class
		d := Definition{Own: own}
		if i := slices.IndexFunc(clusters, r.runsIn); i >= 0 {
			d.Worker = doc.workers[i]
		}
		doc.connectors = append(doc.connectors, d)
	}
	return nil
}

// runsIn takes a resource without a namespace to be in any, as kubectl supplies that.
func (r resource) runsIn(cluster resource) bool {
	own, theirs := r.Metadata.Namespace, cluster.Metadata.Namespace
	return r.Metadata.Labels["strimzi.io/cluster"] == cluster.Metadata.Name && (own == theirs || own == "" || theirs == "")
}

func (r resource) spec() (spec resourceSpec, properties Properties, err error) {
	if err := decode(&r.Spec, &spec); err != nil {
		return spec, nil, err
	}
	properties, err = scalars(spec.Config)
	return spec, properties, err
}

var lineNumber = regexp.MustCompile(`line \d+`)

// decode replaces the library's message, which may quote a secret.
func decode[T any](node *yaml.Node, into *T) error {
	err := node.Decode(into)
	if err == nil {
		return nil
	}
	line := cmp.Or(lineNumber.FindString(err.Error()), fmt.Sprint("line ", node.Line))
	if strings.Contains(err.Error(), "already defined") {
		return fmt.Errorf("%s repeats a key; remove one of the two, or put --- between two resources", line)
	}
	return fmt.Errorf("%s does not have the shape of a Kubernetes resource; check the indentation", line)
}

func scalars(members map[string]yaml.Node) (Properties, error) {
	properties := Properties{}
	for name, value := range members {
		if value.Alias != nil {
			value = *value.Alias
		}
		if value.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: the value of %s is a list or a mapping; Kafka Connect takes text, with commas between items", value.Line, shownName(name))
		}
		if value.ShortTag() != "!!null" {
			properties[name] = strings.TrimSpace(value.Value)
		}
	}
	return properties, nil
}
