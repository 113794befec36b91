// The shaders. Colours stay in sRGB from end to end, so a rack's top is exactly its legend's colour.
//
// Each slot has two texels in the state texture. For equipment they are the colour of its value and
// how much of that to use; then its lamps' colour and its alarm. For water they are its colour; then
// its chevrons' phase, and which way it flows.

import { THREE } from "../vendor/three.js";

export const STATE_WIDTH = 256;

const VERTEX = /* glsl */ `
  uniform sampler2D state;
  uniform vec2 letter;
  uniform float dusk, haze, stripes;
  attribute vec4 paint;
  attribute float slot;
  #ifdef FAR
    attribute vec4 place, roof;
  #endif
  varying vec2 vUv;
  varying float vStripe, vFog, vShade;
  flat varying vec3 vBase;
  flat varying vec4 vTint, vLamp;

  void main() {
    ivec2 texel = ivec2(int(slot) * 2 % ${STATE_WIDTH}, int(slot) * 2 / ${STATE_WIDTH});
    vTint = texelFetch(state, texel, 0);
    vLamp = texelFetch(state, texel + ivec2(1, 0), 0);
    vUv = slot == 2.0 ? uv + letter : uv;
    vBase = paint.a > 0.99 ? paint.rgb : paint.rgb * dusk;
    vShade = paint.a * 1.275;
    vec3 at = position;
    #ifdef FAR
      at += place.xyz;
      if (slot == 1.0) vBase = mix(vBase, roof.rgb, roof.a);
      vLamp = vec4(0.0, 0.0, 0.0, slot == 1.0 ? place.w : 0.0);
    #endif
    vStripe = (at.x + at.y + at.z) * stripes;
    vec4 seen = modelViewMatrix * vec4(at, 1.0);
    vFog = -seen.z * haze;
    gl_Position = projectionMatrix * seen;
  }`;

const VARYINGS = /* glsl */ `
  uniform vec3 sky;
  varying vec2 vUv;
  varying float vStripe, vFog, vShade;
  flat varying vec3 vBase;
  flat varying vec4 vTint, vLamp;`;

const SOLID = /* glsl */ `${VARYINGS}
  uniform sampler2D atlas;
  void main() {
    vec3 face = texture2D(atlas, vUv).rgb;
    vec3 colour = mix(vBase, vTint.rgb, face.g * vTint.a) * (face.r * 2.0 * vShade);
    colour += face.b * vLamp.rgb;
    // An alarm is striped as well as coloured: red with white if critical, else amber with black.
    if (vLamp.a > 0.0) {
      float band = fract(vStripe);
      bool critical = vLamp.a > 0.75;
      vec3 wide = critical ? vec3(0.85, 0.13, 0.16) : vec3(0.97, 0.7, 0.1);
      vec3 narrow = vec3(critical ? 1.0 : 0.1);
      colour = mix(colour, band < 0.28 ? wide : narrow, band < 0.35 ? 0.85 : 0.0);
    }
    gl_FragColor = vec4(mix(colour, sky, min(vFog, 0.85)), 1.0);
  }`;

const PIPE = /* glsl */ `${VARYINGS}
  void main() {
    float way = vLamp.g * 2.0 - 1.0;
    float along = vUv.x * sign(way) + abs(fract(vUv.y * 2.0) - 0.5) * 0.4 - vLamp.r;
    float chevron = step(fract(along), 0.11) * step(0.5, abs(way));
    // They fade out before they are too fine for the pixels.
    chevron *= clamp(1.5 - 12.0 * fwidth(vUv.x), 0.0, 1.0);
    vec3 colour = mix(mix(vBase, vTint.rgb, vTint.a), vec3(1.0), 0.55 * chevron) * vShade;
    gl_FragColor = vec4(mix(colour, sky, min(vFog, 0.85)), 1.0);
  }`;

const PLAIN = /* glsl */ `${VARYINGS}
  void main() { gl_FragColor = vec4(mix(vBase * vShade, sky, min(vFog, 0.85)), 1.0); }`;

const GLASS = /* glsl */ `${VARYINGS}
  void main() { gl_FragColor = vec4(vBase * vShade, 0.2); }`;

const GROUND_VERTEX = /* glsl */ `
  uniform float haze;
  attribute vec3 place;
  varying vec2 vUv, vAt;
  varying float vFog;
  void main() {
    vUv = uv;
    vAt = position.xz;
    vec4 seen = modelViewMatrix * vec4(position + place, 1.0);
    vFog = -seen.z * haze;
    gl_Position = projectionMatrix * seen;
  }`;

const GROUND = /* glsl */ `
  uniform sampler2D shadows;
  uniform vec3 sky, colour;
  uniform float tile;
  varying vec2 vUv, vAt;
  varying float vFog;
  void main() {
    vec2 grid = vAt / tile, pixel = fwidth(grid) + 1e-5;
    vec2 line = clamp(1.0 - (abs(fract(grid) - 0.5) - 0.003) / pixel, 0.0, 1.0);
    line *= clamp(1.0 - 7.0 * pixel, 0.0, 1.0);
    vec3 lit = colour * texture2D(shadows, vUv).rgb * (1.0 - 0.11 * max(line.x, line.y));
    gl_FragColor = vec4(mix(lit, sky, min(vFog, 0.85)), 1.0);
  }`;

/** @param {any} atlas @param {any} state */
export function makeMaterials(atlas, state) {
  const uniforms = {
    atlas: { value: atlas },
    state: { value: state },
    letter: { value: new THREE.Vector2() },
    sky: { value: new THREE.Vector3() },
    dusk: { value: 1 },
    haze: { value: 0 },
    stripes: { value: 2 },
  };
  /** @param {string} fragmentShader */
  const make = (fragmentShader, more = {}) =>
    new THREE.ShaderMaterial({ uniforms, vertexShader: VERTEX, fragmentShader, ...more });
  return {
    uniforms,
    solid: make(SOLID),
    far: make(SOLID, { defines: { FAR: 1 } }),
    pipe: make(PIPE),
    plain: make(PLAIN),
    land: new THREE.MeshBasicMaterial(),
    glass: make(GLASS, { transparent: true, depthWrite: false }),
    /** @param {any} shadows @param {number} tile */
    ground: (shadows, tile) =>
      make(GROUND, {
        vertexShader: GROUND_VERTEX,
        uniforms: {
          ...uniforms,
          shadows: { value: shadows },
          tile: { value: tile },
          colour: { value: new THREE.Vector3() },
        },
      }),
  };
}
