# A second Docker engine, for the benchmark of a first launch. It has the base image and nothing else, and pulls the
# toolchains' images from a registry on the machine's loopback.

prepare_empty_engine() {
  [[ $* =~ bench/run\.mjs( --json)?$ || $* == *bench/run.mjs*first* ]] || return 0
  if ! has_micromamba && [ ! -f "$toolchains_tarball" ]; then
    say "no micromamba, so the benchmark of a first launch on Docker will fail"
    return 0
  fi
  local folder=$run/empty
  mkdir "$folder"
  [ -f "$toolchains_tarball" ] || with_cache_lock toolchains make_toolchain_images
  with_cache_lock toolchains compress_toolchain_images
  start_image_registry "$folder"
  start_dockerd "$folder" "$folder" "$lab_name-empty" \
    "HTTPS_PROXY=http://127.0.0.1:$(cat "$folder/registry.port")" "SSL_CERT_FILE=$cache/authority/cert.pem"
  wait_for_dockerd "$folder" "$folder"
  lab_docker -H "unix://$folder/docker.sock" load -q -i "$base_tarball" >/dev/null
  lab_env+=("SANDY_LAB_EMPTY_ENGINE=unix://$folder/docker.sock")
}

# A registry's layers are gzipped, and unpacking them is much of a pull's time.
compress_toolchain_images() {
  local folder=$cache/toolchain-registry
  [ ! "$folder" -nt "$toolchains_tarball" ] || return 0
  say "compressing the stand-in toolchain images"
  rm -rf "$folder" "$folder.new"
  mkdir "$folder.new"
  tar -C "$folder.new" -xf "$toolchains_tarball"
  (cd "$folder.new" && node -p 'require("./manifest.json").flatMap((it) => it.Layers).join("\n")' | xargs -n 1 -P 2 gzip)
  touch "$folder.new"
  mv "$folder.new" "$folder"
}

start_image_registry() {
  local folder=$1 deadline=$((SECONDS + 60))
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=registry \
    -CA "$cache/authority/cert.pem" -CAkey "$cache/authority/key.pem" -addext basicConstraints=CA:FALSE \
    -addext subjectAltName=DNS:registry-1.docker.io,DNS:ghcr.io \
    -keyout "$folder/key.pem" -out "$folder/cert.pem" 2>/dev/null
  in_lab_env setsid -f node "$root/test/lab/setup/image-registry.mjs" "$cache/toolchain-registry" "$folder/registry.pid" \
    </dev/null >"$folder/registry.log" 2>&1
  until [ -s "$folder/registry.port" ]; do
    [ "$SECONDS" -lt "$deadline" ] || fail "the image registry did not start: $(cat "$folder/registry.log")"
    sleep 0.05
  done
}

stop_empty_engine() {
  local pid
  stop_dockerd "$run/empty"
  if pid=$(live_pid "$run/empty/registry.pid"); then kill "$pid"; fi
}
