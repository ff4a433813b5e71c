package trust

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// sourceFile matches the names of files that a program is given in order to run them.
	sourceFile  = regexp.MustCompile(`(?i)\.([cm]?[jt]s|py|sh|bash|rb|pl|php|ps1|jar|dll|go|wasm)$`)
	npmLauncher = regexp.MustCompile(`(?i)^(npx|npm|pnpm|pnpx|yarn|bunx)(\.cmd|\.exe)?$`)
	npmPackage  = regexp.MustCompile(`^(?:--package=)?((?:@[\w.-]+/)?\w[\w.-]*)(?:@[^/]*)?$`)
)

// Scripts returns the files that decide what a command runs in the folder dir. They need not exist.
func Scripts(dir, command string, args []string) []string {
	scripts := slices.DeleteFunc(Named(dir, args), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.IsDir() || !sourceFile.MatchString(path)
	})
	// The launcher may stand behind another, as in cmd /c npx.
	words := append([]string{filepath.Base(command)}, args...)
	launcher := slices.IndexFunc(words, npmLauncher.MatchString)
	if launcher < 0 {
		return scripts
	}
	for _, word := range words[launcher+1:] {
		if match := npmPackage.FindStringSubmatch(word); match != nil &&
			!slices.Contains([]string{"exec", "x", "dlx"}, word) {
			return append(scripts, localPackageFiles(dir, match[1])...)
		}
	}
	return scripts
}

// localPackageFiles are those by which npx would take a package from dir or a folder above it, and not from the
// registry.
func localPackageFiles(dir, name string) (files []string) {
	for ; ; dir = filepath.Dir(dir) {
		installed := filepath.Join(dir, "node_modules", name)
		manifest := filepath.Join(installed, "package.json")
		files = append(files, filepath.Join(dir, ".npmrc"), manifest)
		text, _ := os.ReadFile(manifest) // Mostly there is none.
		gjson.GetBytes(text, "bin").ForEach(func(_, bin gjson.Result) bool {
			files = append(files, filepath.Join(installed, bin.Str))
			return true
		})
		// A name without a scope is also looked for among the project's own commands.
		if !strings.HasPrefix(name, "@") {
			files = append(files, filepath.Join(dir, "package.json"), filepath.Join(dir, "node_modules", ".bin", name))
		}
		if dir == filepath.Dir(dir) {
			return files
		}
	}
}
