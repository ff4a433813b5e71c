package main

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:embed licences/*.txt
var licenceTexts embed.FS

// part is compiled or copied into a component, and no package manager knows of it.
type part struct {
	name, version, licence string
	// texts names its files in licences/. Without any, those of the component around it cover it.
	texts  string
	notice string
	data   bool
}

// contents are the parts of one component. They hold while its file has this SHA-256, or this text in it.
type contents struct {
	file, proof string
	parts       []part
}

const (
	// engineVersion is that of the package with the checksum below.
	engineVersion = "3.7.1"
	llvmLicence   = "Apache-2.0 WITH LLVM-exception"
)

// embedded is by the name of the component around the parts. A version is given only where that component shows it.
var embedded = map[string]contents{
	engineName: {"quickjs.wasm", "4dc2ff0d041a35fa89e2b08158c4fd4b625aafd134a297eb8da33a99f776ee21", []part{
		{name: "quickjs-ng", version: "0.18.0", licence: "MIT", texts: "quickjs-ng"},
		{name: "unicode-character-database", licence: "Unicode-3.0", texts: "unicode", data: true},
		{name: "wasi-libc", licence: llvmLicence, texts: "llvm Apache-2.0",
			notice: "Its allocator, dlmalloc, is under CC0."},
		{name: "musl", licence: "MIT", texts: "musl"},
		{name: "cloudlibc", licence: "BSD-2-Clause", texts: "cloudlibc"},
		{name: "compiler-rt", licence: llvmLicence, texts: "llvm Apache-2.0"},
	}},
	"github.com/klippa-app/go-pdfium": {
		"internal/pdfium_wasm/pdfium.wasm", "9113dda8d1a981133d2042837fe4692420ab362c1aa633a9a09c76c9b3f6820a", []part{
			{name: "pdfium", version: "8165", licence: "BSD-3-Clause AND Apache-2.0", texts: "pdfium Apache-2.0",
				notice: "Its fonts hold code that is copyright (c) 1990-1994 Adobe Systems Incorporated."},
			// The file's strings show these.
			{name: "abseil-cpp", licence: "Apache-2.0", texts: "Apache-2.0"},
			{name: "brotli", licence: "MIT", texts: "brotli"},
			{name: "emscripten", licence: "MIT", texts: "emscripten"},
			{name: "freetype", licence: "FTL", texts: "freetype",
				notice: "This software is based in part on the work of the FreeType Team."},
			{name: "harfbuzz", licence: "MIT-Modern-Variant", texts: "harfbuzz"},
			{name: "icu", version: "78", licence: "Unicode-3.0", texts: "icu"},
			{name: "libjpeg-turbo", version: "3.1.0", licence: "IJG AND BSD-3-Clause",
				texts:  "libjpeg-turbo libjpeg-turbo-ijg",
				notice: "This software is based in part on the work of the Independent JPEG Group."},
			{name: "openjpeg", licence: "BSD-2-Clause", texts: "libopenjpeg"},
			{name: "zlib", version: "1.3.2.1", licence: "Zlib", texts: "zlib"},
			// PDFium or Emscripten is built with these, which leave no strings. The linker may have dropped some.
			{name: "agg", version: "2.3", licence: "LicenseRef-AGG-2.3", texts: "agg23"},
			{name: "dragonbox", licence: "BSL-1.0", texts: "dragonbox"},
			{name: "fast_float", licence: "MIT", texts: "fast_float"},
			{name: "highway", licence: "Apache-2.0", texts: "Apache-2.0"},
			{name: "lcms2", licence: "MIT", texts: "lcms"},
			{name: "libyuv", licence: "BSD-3-Clause", texts: "libyuv"},
			{name: "llvm-runtimes", licence: llvmLicence, texts: "llvm Apache-2.0"},
			{name: "musl", licence: "MIT", texts: "musl"},
			{name: "simdutf", licence: "MIT", texts: "simdutf"},
		}},
	"modernc.org/sqlite": {"lib/sqlite.go", `SQLITE_VERSION = "3.54.1"`, []part{
		{name: "sqlite", version: "3.54.1", licence: "LicenseRef-Public-Domain"},
	}},
	"modernc.org/libc": {"LICENSE-3RD-PARTY.md", "## musl libc", []part{{name: "musl", licence: "MIT"}}},
	"github.com/KarpelesLab/gotz": {"update.sh", "DATA=2026a", []part{
		{name: "tzdata", version: "2026a", licence: "LicenseRef-Public-Domain", data: true,
			notice: "The time zone database, from https://www.iana.org/time-zones, is in the public domain."},
	}},
	"github.com/bep/golocales": {"README.md", "CLDR 48.1", []part{
		{name: "cldr", version: "48.1", licence: "Unicode-3.0", texts: "unicode", data: true,
			notice: "Sandmesh's own tables for dates, numbers and text follow this data too."},
	}},
	"golang.org/x/text": {"collate/tables.go", "CLDRVersion", []part{
		{name: "cldr", licence: "Unicode-3.0", texts: "unicode", data: true},
		{name: "unicode-character-database", licence: "Unicode-3.0", texts: "unicode", data: true},
	}},
	"golang.org/x/net": {"publicsuffix/table.go", "public_suffix_list.dat", []part{
		{name: "public-suffix-list", licence: "MPL-2.0", texts: "MPL-2.0", data: true,
			notice: "Its source is at https://publicsuffix.org/list/."},
	}},
	goName: {"src/unicode/tables.go", "const Version", []part{
		{name: "unicode-character-database", licence: "Unicode-3.0", texts: "unicode", data: true},
	}},
}

// partsOf returns what is inside the component whose files are in root.
func partsOf(name, root string) (parts []component, _ error) {
	inside, ok := embedded[name]
	if !ok {
		return nil, nil
	}
	file, err := os.ReadFile(filepath.Join(root, inside.file))
	if err != nil {
		return nil, err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(file))
	if sum != inside.proof && !bytes.Contains(file, []byte(inside.proof)) {
		return nil, fmt.Errorf("its %s has changed, and has the SHA-256 %s; "+
			"find out what it holds now, and update internal/tools/dist/embedded.go", inside.file, sum)
	}
	for _, p := range inside.parts {
		texts := files{}
		for text := range strings.FieldsSeq(p.texts) {
			if texts[text+".txt"], err = licenceTexts.ReadFile("licences/" + text + ".txt"); err != nil {
				return nil, err
			}
		}
		if p.notice != "" {
			texts["NOTICE"] = []byte(p.notice + "\n")
		}
		parts = append(parts, component{
			ecosystem: "generic", name: p.name, version: p.version, within: name,
			licence: p.licence, texts: texts, data: p.data,
		})
	}
	return parts, nil
}
