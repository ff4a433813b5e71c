package main

import (
	_ "embed"
	"regexp"
	"runtime/debug"
	"strings"
)

// release is set by the linker when make builds the program.
var release string

//go:embed VERSION
var sourceVersion string

// pseudoVersion is the end of the version that Go gives a commit without a tag.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})$`)

func version() string {
	if release != "" {
		return release
	}
	stamped := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return versionFrom(stamped)
}

// versionFrom turns the version that Go stamped into the one that internal/tools/dist/version.sh gives those sources.
func versionFrom(stamped string) string {
	source := strings.TrimSpace(sourceVersion)
	stamped, dirty := strings.CutSuffix(stamped, "+dirty")
	commit := pseudoVersion.FindStringSubmatch(stamped)
	switch {
	case stamped == "" || stamped == "(devel)":
		return source
	case commit != nil && dirty:
		return source + "+" + commit[1] + ".dirty"
	case commit != nil:
		return source + "+" + commit[1]
	case dirty:
		return stamped + "+dirty"
	}
	return stamped
}
