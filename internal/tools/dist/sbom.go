package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
)

const (
	sbomFile   = "sbom.cdx.json"
	mainModule = "github.com/sandmesh/sandmesh"
)

type object = map[string]any

var purlEscapes = strings.NewReplacer("@", "%40", "+", "%2B", " ", "%20", ":", "%3A")

// sbom describes a program in CycloneDX 1.6. It has no time in it, so the same program gives the same bytes.
func sbom(version string, t target, program []byte, all []component) ([]byte, error) {
	sum := sha256.Sum256(program)
	self := component{ecosystem: "golang", name: mainModule, version: version, licence: "Apache-2.0"}.cycloneDX()
	self["type"] = "application"
	self["hashes"] = []object{{"alg": "SHA-256", "content": fmt.Sprintf("%x", sum)}}
	self["properties"] = []object{{"name": "sandmesh:target", "value": t.os + "/" + t.arch}}

	var listed, dependencies []object
	holds := map[string][]string{}
	for _, c := range all {
		listed = append(listed, c.cycloneDX())
		holder := cmp.Or(c.within, mainModule)
		holds[holder] = append(holds[holder], c.id())
	}
	for _, holder := range slices.Sorted(maps.Keys(holds)) {
		dependencies = append(dependencies, object{"ref": holder, "dependsOn": holds[holder]})
	}
	return json.MarshalIndent(object{
		"bomFormat":    "CycloneDX",
		"specVersion":  "1.6",
		"serialNumber": uuid.NewSHA1(uuid.NameSpaceOID, sum[:]).URN(),
		"version":      1,
		"metadata":     object{"component": self},
		"components":   listed,
		"dependencies": dependencies,
	}, "", "  ")
}

func (c component) cycloneDX() object {
	entry := object{"bom-ref": c.id(), "type": "library", "name": c.name}
	purl := "pkg:" + c.ecosystem + "/" + purlEscapes.Replace(c.name)
	if c.version != "" {
		entry["version"] = c.version
		purl += "@" + purlEscapes.Replace(c.version)
	}
	entry["purl"] = purl
	if c.data {
		entry["type"] = "data"
	}
	// An expression is valid even where a reader's list of SPDX ids is older than the id.
	entry["licenses"] = []object{{"expression": c.licence}}
	return entry
}
