package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/app"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

func yamlDocuments(t *testing.T, path string) (documents []gjson.Result) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document object
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			t.Fatal(err)
		}
		documents = append(documents, gjson.Parse(encode(document)))
	}
}

// kubernetesResources returns what kubectl apply -k would send, by kind/name.
func kubernetesResources(t *testing.T) map[string]gjson.Result {
	t.Helper()
	resources := map[string]gjson.Result{}
	for _, file := range readManifest(t, "kubernetes/kustomization.yaml").Get("resources").Array() {
		for _, r := range yamlDocuments(t, filepath.Join(testenv.Root(), "deploy", "kubernetes", file.Str)) {
			resources[r.Get("kind").Str+"/"+r.Get("metadata.name").Str] = r
		}
	}
	return resources
}

// refuseUnknownFields makes a CRD's schema as strict as kubectl is.
func refuseUnknownFields(schema any) {
	node, _ := schema.(map[string]any)
	if node == nil {
		return
	}
	refuseUnknownFields(node["items"])
	if properties, ok := node["properties"].(map[string]any); ok {
		node["additionalProperties"] = false
		for _, property := range properties {
			refuseUnknownFields(property)
		}
	}
}

func TestGatewayResourcesFitTheirCRDs(t *testing.T) {
	t.Parallel()
	gatewayAPI := testenv.GoModule(t, "sigs.k8s.io/gateway-api@v1.6.3") +
		"/config/crd/standard/gateway.networking.k8s.io_"
	envoy := testenv.GoModule(t, "github.com/envoyproxy/gateway@v1.9.1") +
		"/charts/gateway-helm/charts/crds/crds/generated/gateway.envoyproxy.io_"
	resources := kubernetesResources(t)
	for name, file := range map[string]string{
		"Gateway/sandmesh":              gatewayAPI + "gateways.yaml",
		"HTTPRoute/sandmesh":            gatewayAPI + "httproutes.yaml",
		"HTTPRoute/sandmesh-to-https":   gatewayAPI + "httproutes.yaml",
		"BackendTrafficPolicy/sandmesh": envoy + "backendtrafficpolicies.yaml",
		"ClientTrafficPolicy/sandmesh":  envoy + "clienttrafficpolicies.yaml",
	} {
		crd := yamlDocuments(t, file)[0].Get("spec")
		group, release, _ := strings.Cut(resources[name].Get("apiVersion").Str, "/")
		served := crd.Get(fmt.Sprintf("versions.#(name==%q)", release))
		if group != crd.Get("group").Str || !served.Get("served").Bool() {
			t.Fatalf("%s: the CRD does not serve %s/%s", name, group, release)
		}
		definition := served.Get("schema.openAPIV3Schema").Value()
		refuseUnknownFields(definition)
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("crd.json", definition); err != nil {
			t.Fatal(err)
		}
		schema := compiler.MustCompile("crd.json")
		if err := schema.Validate(resources[name].Value()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		misspelt := strings.Replace(resources[name].Raw, `"spec":{`, `"spec":{"timeuot":1,`, 1)
		if schema.Validate(gjson.Parse(misspelt).Value()) == nil {
			t.Errorf("%s: an unknown field was accepted", name)
		}
	}
}

func TestTheGatewayLeadsToSandmesh(t *testing.T) {
	t.Setenv("SANDMESH_STORE", "postgres://sandmesh@db.example.com/sandmesh")
	path := filepath.Join(testenv.Root(), "deploy", "kubernetes", "sandmesh.yaml")
	cfg, err := config.Load(app.Kinds(), trust.Files{}, path)
	if err != nil {
		t.Fatal(err)
	}
	resources := kubernetesResources(t)
	route := resources["HTTPRoute/sandmesh"].Get("spec")
	parent, backend := route.Get("parentRefs.0"), route.Get("rules.0.backendRefs.0")

	listeners := resources["Gateway/"+parent.Get("name").Str].Get("spec.listeners")
	if got := listeners.Get(fmt.Sprintf("#(name==%q).protocol", parent.Get("sectionName").Str)).Str; got != "HTTPS" {
		t.Errorf("the route's listener speaks %q, want HTTPS", got)
	}
	port := resources["Service/"+backend.Get("name").Str].Get("spec.ports.0.port")
	if !port.Exists() || port.Int() != backend.Get("port").Int() {
		t.Errorf("the route leads to %s, which is no port of a Service", backend)
	}
	public := readManifest(t, "kubernetes/sandmesh.yaml").Get("public_url").Str
	if host := route.Get("hostnames.0").Str; public != "https://"+host {
		t.Errorf("the route is for %s, and public_url is %s", host, public)
	}
	if got := route.Get("rules.0.timeouts.request").Str; got != "0s" {
		t.Errorf("the request timeout is %q, which would cut streams off", got)
	}
	policy := resources["BackendTrafficPolicy/sandmesh"].Get("spec")
	if idle, _ := time.ParseDuration(policy.Get("timeout.http.streamIdleTimeout").Str); idle <= cfg.Limits.Timeout {
		t.Errorf("a silent answer is cut off after %v, and a run may take %v", idle, cfg.Limits.Timeout)
	}
}
