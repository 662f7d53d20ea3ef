/**
 * Starts jebena.wasm.
 * @param {BufferSource} bytes
 * @param {(json: number, jsonLength: number, floats: number, floatCount: number) => void} receive Takes its events.
 */
export async function instantiate(bytes, receive) {
  const compiled = await WebAssembly.compile(bytes);
  /** @type {Record<string, WebAssembly.ModuleImports>} */
  const imports = {};
  // The zip crate links in wasm-bindgen, for the random numbers of encryption. Its imports are never called.
  for (const { module, name } of WebAssembly.Module.imports(compiled)) {
    imports[module] ??= {};
    imports[module][name] = () => {
      throw new Error(`an internal error: ${name} was called`);
    };
  }
  const instance = await WebAssembly.instantiate(compiled, { ...imports, worker: { receive } });
  return instance.exports;
}
