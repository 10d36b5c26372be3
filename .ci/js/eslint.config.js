import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    rules: {
      // The type checker knows the browser's globals.
      "no-undef": "off",
      eqeqeq: "error",
      "prefer-const": "error",
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Only the server makes markup.",
        })),
      ],
    },
  },
];
